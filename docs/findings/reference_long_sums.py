"""On NumPy, the reference's error grows in step with a group that is not contiguous.

NumPy sums pairwise only along the fastest axis. Along another it adds values one after another, as
these lines do.
"""

import numpy as np

x = np.full((1000, 2), 1000.1, "float32")
deviation = x - x.mean(0)
y = deviation / np.sqrt((deviation * deviation).mean(0) + 1e-5)
got = y[0]
print(f"got {got}, wanted zeros")
assert (abs(got) > 0.5).all()
