"""Flax does not return exactly the bias for a constant group.

The mean is a rounded sum times a rounded 1/n, which need not give back the value, and 1/√ε
magnifies the difference.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

x = jnp.linspace(1, 2, 10)[:, None].repeat(7, 1)
layer = nn.LayerNorm(use_fast_variance=False)
got = abs(layer.init_with_output(jax.random.key(0), x)[0]).max()
print(f"got {got}, wanted 0")
assert got > 0
