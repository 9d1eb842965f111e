"""An empty batch turns Flax's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good. The gradient of the scale is NaN too.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

x = jnp.ones((0, 1))
layer = nn.BatchNorm(use_running_average=False)
variables = layer.init(jax.random.key(0), x)
_, state = layer.apply(variables, x, mutable="batch_stats")
gradients = jax.grad(lambda v: layer.apply(v, x, mutable="batch_stats")[0].sum())(variables)
got = jnp.concatenate([*state["batch_stats"].values(), gradients["params"]["scale"]])
print(f"got {got}, wanted mean 0, var 1 and dscale 0")
assert jnp.isnan(got).all()
