"""`jax.nn.standardize` adds ε in float16.

A small ε and a variance near it are rounded coarsely or to zero, and even with the default ε the
gradient of a constant group overflows.
"""

import jax
import jax.numpy as jnp

x = jnp.zeros(2, jnp.float16)
y = jax.nn.standardize(x, epsilon=1e-12)
dx = jax.grad(lambda x: jax.nn.standardize(x)[0])(x)
got = jnp.stack([y, dx])
print(f"got {got}, wanted y = [0, 0] and dx = [158, -158]")
assert jnp.isnan(got).all()
