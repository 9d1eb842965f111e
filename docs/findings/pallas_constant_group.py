"""JAX's Pallas LayerNorm does not give exactly the bias for a constant row.

The mean is rounded, and 1/√ε magnifies the difference.
"""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu.layer_norm import layer_norm

interpret = jax.default_backend() == "cpu"
x = jnp.linspace(1000, 1001, 16).reshape(1, 16, 1).repeat(7, axis=2)
got = abs(layer_norm(x, jnp.ones(7), jnp.zeros(7), interpret=interpret)).max()
print(f"got up to {got:.3f}, wanted 0")
assert got > 0.005
