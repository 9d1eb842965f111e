"""Equinox does not return exactly the bias for a constant group.

A rounded sum over n need not give back the value, and 1/√ε magnifies the difference.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

x = jnp.linspace(0.5, 2, 16)[:, None] * jnp.ones(6)
got = abs(jax.vmap(eqx.nn.LayerNorm(6))(x)).max()
print(f"got up to {got}, wanted zeros")
assert got > 0
