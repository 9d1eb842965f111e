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
    return y[1] - y[0]


x = jnp.float16([-1e-5, 1e-5])
for layer in (nn.LayerNorm(epsilon=1e-12), nn.RMSNorm(epsilon=1e-12)):
    got, wanted = gradient(x, layer), gradient(x.astype(jnp.float32), layer)
    print(f"got {got}, wanted {wanted}")
    assert abs(wanted).max() < 1000
    assert jnp.isnan(got).all()
