"""Flax accepts some invalid axes.

It adds the rank to a negative axis without a check, so axis −3 of a matrix means its last. A
repeated axis is dropped.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

layer = nn.LayerNorm(reduction_axes=-3, feature_axes=-3)
got, _ = layer.init_with_output(jax.random.key(0), jnp.array([[1.0, 2.0]]))
print(f"got {got}, wanted an error")
assert got.shape == (1, 2)
