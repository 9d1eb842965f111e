"""Equinox's BatchNorm computes in 16 bits.

Unlike its other layers it does not widen x, so every step is rounded to x's dtype. Here the mean,
300.125, becomes 300.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

x = jnp.float16([[300], [300.25]])
make = eqx.nn.make_with_state(eqx.nn.BatchNorm)
layer, state = make(1, "batch", dtype=x.dtype, mode="batch")
y, state = jax.vmap(layer, (0, None), (0, None), axis_name="batch")(x, state)
got = y[:, 0]
print(f"got {got}, wanted [-1, 1]")
assert got[0] == 0
