"""Flax accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

layer = nn.LayerNorm(epsilon=-0.75)
got, _ = layer.init_with_output(jax.random.key(0), jnp.array([-1.0, 1.0]))
print(f"got {got}, wanted an error")
assert got[1] > 1.9
