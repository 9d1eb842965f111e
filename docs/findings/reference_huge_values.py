"""The reference loses values beyond about 2e19.

It computes the formula as written, as these lines do, so the squares overflow float32.
"""

import numpy as np

x = np.float32([-2e19, 2e19])
with np.errstate(over="ignore"):
    got = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
print(f"got {got}, wanted [-1, 1]")
assert (got == 0).all()
