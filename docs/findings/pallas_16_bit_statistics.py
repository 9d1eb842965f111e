"""JAX's Pallas norms save their mean and rstd in x's dtype.

In 16 bits the backward then centres x on a rounded mean, and scales it by a rounded rstd, which in
float16 can overflow. The gradients are wrong where y is right.
"""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu.layer_norm import layer_norm
from jax.experimental.pallas.ops.gpu.rms_norm import rms_norm

interpret = jax.default_backend() == "cpu"
ones, zeros = jnp.ones(2, jnp.float16), jnp.zeros(2, jnp.float16)


def dweight(norm, row, eps):
    x = jnp.array([[row]], jnp.float16)
    return jax.grad(lambda w: norm(x, w, zeros, eps=eps, interpret=interpret).sum())(ones)


got = dweight(layer_norm, [64, 64.0625], 1e-5)
print(f"layer_norm: got dweight = {got}, wanted [-0.995, 0.995]")
assert got[1] > 1.9
got = dweight(rms_norm, [-1e-5, 1e-5], 1e-12)
print(f"rms_norm: got dweight = {got}, wanted [-0.995, 0.995]")
assert not jnp.isfinite(got).any()
