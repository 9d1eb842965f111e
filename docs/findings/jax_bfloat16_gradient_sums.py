"""The gradient of `jax.nn.standardize` in bfloat16 is far out for a long group.

With dy = 1 + x, every dx is next to 0, as it comes out in float32.
"""

import jax
import jax.numpy as jnp
import numpy as np


def largest(dtype):
    x = jnp.asarray(np.random.default_rng(0).normal(size=(8, 3, 73, 235)), dtype)
    _, pull_back = jax.vjp(lambda x: jax.nn.standardize(x, axis=(0, 2, 3)), x)
    return float(abs(pull_back(1 + x)[0]).max())


got, wanted = largest("bfloat16"), largest("float32")
print(f"got up to {got}, wanted about {wanted:.1g}")
assert got > 1 > 1000 * wanted
