"""Equinox accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import equinox as eqx
import jax.numpy as jnp

got = eqx.nn.LayerNorm(2, eps=-0.75)(jnp.array([-1.0, 1.0]))
print(f"got {got}, wanted an error")
assert got[1] > 1.9
