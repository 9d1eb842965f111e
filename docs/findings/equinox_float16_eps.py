"""Equinox's BatchNorm adds ε in float16.

A small ε and a variance near it are rounded coarsely or to zero, and the gradient of a constant
group overflows.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

x = jnp.zeros((2, 1), jnp.float16)
make = eqx.nn.make_with_state(eqx.nn.BatchNorm)
layer, state = make(1, "batch", eps=1e-12, dtype=x.dtype, mode="batch")
y, state = jax.vmap(layer, (0, None), (0, None), axis_name="batch")(x, state)
got = y[:, 0]
print(f"got {got}, wanted [0, 0]")
assert jnp.isnan(got).all()
