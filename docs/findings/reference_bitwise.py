"""On JAX, a row's bits from the reference depend on the batch size.

XLA compiles another order of arithmetic for each batch size, so the last bits of a row differ.
"""

import jax
import numpy as np

x = np.random.default_rng(0).normal(1, 1, (8, 1000)).astype("float32")
normalise = jax.jit(lambda x: (x - x.mean(1)[:, None]) / (x.var(1)[:, None] + 1e-5) ** 0.5)
got = sum((normalise(x[[i]]) != normalise(x)[i]).any() for i in range(8))
print(f"got {got}, wanted 0 rows that differ")
assert got > 0
