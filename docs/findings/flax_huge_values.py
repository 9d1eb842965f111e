"""Flax loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

layer = nn.LayerNorm(use_fast_variance=False)
got, _ = layer.init_with_output(jax.random.key(0), jnp.array([-2e19, 2e19]))
print(f"got {got}, wanted [-1, 1]")
assert not abs(got[1] - 1) < 0.5
