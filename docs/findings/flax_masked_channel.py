"""A fully masked channel turns Flax's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

x, mask = jnp.ones((2, 1)), jnp.zeros((2, 1), bool)
layer = nn.BatchNorm(use_running_average=False)
_, state = layer.apply(layer.init(jax.random.key(0), x), x, mask=mask, mutable="batch_stats")
got = state["batch_stats"]
print(f"got {got}, wanted mean 0 and var 1, as before")
assert jnp.isnan(got["mean"]).all()
assert jnp.isnan(got["var"]).all()
