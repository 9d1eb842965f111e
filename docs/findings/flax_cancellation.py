"""Flax loses the variance beside a large mean.

By default its layers compute E[x²] − E[x]², which cancels. `use_fast_variance=False` mends it.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

layer = nn.LayerNorm()
got, _ = layer.init_with_output(jax.random.key(0), jnp.array([4096.0, 4097.0]))
print(f"got {got}, wanted [-1, 1]")
assert abs(got[1] - 1) > 0.1
