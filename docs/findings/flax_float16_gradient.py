"""Flax's float16 dx overflows when the deviation and ε are tiny.

x is widened once for the statistics and once to be normalised, so dx is the sum of two parts, each
narrowed to float16 first. The parts overflow, although they cancel.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp


@jax.grad
def gradient(x, layer):
    y, _ = layer.init_with_output(jax.random.key(0), x)
    return y.ravel()[1] - y.ravel()[0]


for layer, shape in (
    (nn.LayerNorm(epsilon=1e-12), (2,)),
    (nn.RMSNorm(epsilon=1e-12), (2,)),
    (nn.InstanceNorm(epsilon=1e-12, use_fast_variance=False), (1, 2, 1)),
):
    x = jnp.float16([-1e-5, 1e-5]).reshape(shape)
    got, wanted = gradient(x, layer), gradient(x.astype(jnp.float32), layer)
    print(f"got {got.ravel()}, wanted {wanted.ravel()}")
    assert abs(wanted).max() < 1000
    assert jnp.isnan(got).all()
