"""A NaN that `jax.nn.standardize` masks out still reaches its gradient.

The padding is left out of the statistics but is normalised like the rest, so the backward pass
multiplies it by zero.
"""

import jax
import jax.numpy as jnp

x, mask = jnp.array([1, 2, 4, jnp.nan]), jnp.array([True, True, True, False])
got = jax.grad(lambda x: jax.nn.standardize(x, where=mask)[0])(x)[:3]
print(f"got {got}, wanted finite numbers")
assert jnp.isnan(got).all()
