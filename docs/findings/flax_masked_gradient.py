"""A NaN that Flax masks out still reaches its gradients.

The padding is left out of the statistics but is normalised like the rest, so the backward pass
multiplies it by zero.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

x = jnp.array([[1], [2], [4], [jnp.nan]])
mask = ~jnp.isnan(x)
layer = nn.BatchNorm(use_running_average=False)
got = jax.grad(lambda x: layer.init_with_output(jax.random.key(0), x, mask=mask)[0][0, 0])(x)[:3, 0]
print(f"got {got}, wanted finite numbers")
assert jnp.isnan(got).all()
