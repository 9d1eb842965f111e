"""`jax.nn.standardize` accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import jax
import jax.numpy as jnp

got = jax.nn.standardize(jnp.array([-1.0, 1.0]), epsilon=-0.75)
print(f"got {got}, wanted an error")
assert got[1] > 1.9
