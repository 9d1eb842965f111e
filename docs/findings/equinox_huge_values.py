"""Equinox loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import equinox as eqx
import jax.numpy as jnp

got = eqx.nn.LayerNorm(2)(jnp.array([-2e19, 2e19]))
print(f"got {got}, wanted [-1, 1]")
assert not abs(got[1] - 1) < 0.5
