"""JAX's Pallas norms accept a negative ε.

No error is raised, and the output is silently too large.
"""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu.layer_norm import layer_norm
from jax.experimental.pallas.ops.gpu.rms_norm import rms_norm

interpret = jax.default_backend() == "cpu"
x = jnp.array([[[-1.0, 1.0]]])
for norm in (layer_norm, rms_norm):
    got = norm(x, jnp.ones(2), jnp.zeros(2), eps=-0.75, interpret=interpret).ravel()
    print(f"got {got}, wanted an error")
    assert got[1] > 1.9
