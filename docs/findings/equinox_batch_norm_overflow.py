"""Equinox's float16 BatchNorm overflows in a large batch.

The sum across the batch is a float16, so it overflows although the values and their variance are
small.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

x = jnp.tile(jnp.float16([[-8], [8]]), (512, 1))
make = eqx.nn.make_with_state(eqx.nn.BatchNorm)
layer, state = make(1, "batch", dtype=x.dtype, mode="batch")
y, state = jax.vmap(layer, (0, None), (0, None), axis_name="batch")(x, state)
got = y[:2, 0]
print(f"got {got}, wanted [-1, 1]")
assert (got == 0).all()
