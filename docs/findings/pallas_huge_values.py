"""JAX's Pallas norms lose values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu.layer_norm import layer_norm
from jax.experimental.pallas.ops.gpu.rms_norm import rms_norm

interpret = jax.default_backend() == "cpu"
x = jnp.array([[[-2e19, 2e19]]])
for norm in (layer_norm, rms_norm):
    got = norm(x, jnp.ones(2), jnp.zeros(2), eps=1e-5, interpret=interpret).ravel()
    print(f"got {got}, wanted [-1, 1]")
    assert not abs(got[1] - 1) < 0.5
