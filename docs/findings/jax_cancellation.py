"""`jax.nn.standardize` loses the variance beside a large mean.

By default it computes E[x²] − E[x]², which cancels. `algorithm="stable"` does not.
"""

import jax
import jax.numpy as jnp

got = jax.nn.standardize(10000 + jnp.arange(4.0))
print(f"got {got}, wanted [-1.342, -0.447, 0.447, 1.342]")
assert abs(got[3] - 1.342) > 0.1
