"""The gradient of Equinox's BatchNorm in bfloat16 is far out for a long group.

With dy = 1 + x, every dx is next to 0, as it comes out in float32.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


def largest(dtype):
    x = jnp.asarray(np.random.default_rng(0).normal(size=(8, 3, 73, 235)), dtype)
    layer, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(3, "batch", mode="batch", dtype=dtype)
    normalise = jax.vmap(lambda x: layer(x, state)[0], axis_name="batch")
    return float(abs(jax.vjp(normalise, x)[1](1 + x)[0]).max())


got, wanted = largest("bfloat16"), largest("float32")
print(f"got up to {got}, wanted about {wanted:.1g}")
assert got > 1 > 1000 * wanted
