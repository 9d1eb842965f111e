"""An empty batch turns Equinox's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

x = jnp.ones((0, 1))
make = eqx.nn.make_with_state(eqx.nn.BatchNorm)
layer, state = make(1, "batch", dtype=x.dtype, mode="batch")
_, state = jax.vmap(layer, (0, None), (0, None), axis_name="batch")(x, state)
got = jnp.concatenate(state.get(layer.batch_state_index))
print(f"got {got}, wanted mean 0 and variance 1, as before")
assert jnp.isnan(got).all()
