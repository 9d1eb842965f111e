"""`jax.nn.standardize` computes in 16 bits.

The mean, the variance and every step between are rounded to x's dtype. Here the mean, 8.03125,
becomes 8.
"""

import jax
import jax.numpy as jnp

got = jax.nn.standardize(jnp.bfloat16([8, 8.0625]))
print(f"got {got}, wanted [-0.995, 0.995]")
assert got[0] == 0
