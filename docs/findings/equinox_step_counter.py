"""Equinox's BatchNorm scales its running variance wrongly in inference.

With `mode="batch"` it divides both running statistics by 1 − momentum^steps. That would undo a
start at 0, but the variance starts at 1. On data of unit variance, inference gives a deviation of
0.10 after one step, 0.31 after ten and 0.80 after a hundred.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

x = jnp.array([[-1.0], [1.0]])
layer, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(1, "batch", mode="batch")


def apply(layer, state):
    return jax.vmap(layer, (0, None), (0, None), axis_name="batch")(x, state)


_, state = apply(layer, state)
got = apply(eqx.nn.inference_mode(layer), state)[0].ravel()
print(f"got {got}, wanted [-1, 1]")
assert abs(got[1] - 0.1) < 0.001
