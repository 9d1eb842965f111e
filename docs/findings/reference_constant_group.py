"""The reference does not return exactly the bias for a constant group.

It computes the formula as written, as these lines do. A rounded sum over n need not give back the
value, and 1/√ε magnifies the difference.
"""

import numpy as np

x = np.full(3, 0.9, "float32")
deviation = x - x.mean()
got = deviation / np.sqrt((deviation * deviation).mean() + 1e-5)
print(f"got {got}, wanted zeros")
assert got.all()
