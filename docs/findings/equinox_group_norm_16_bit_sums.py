"""Equinox's GroupNorm sums its parameters' gradients in 16 bits.

It broadcasts the weight and bias before it widens them, so the backward pass narrows each term and
adds them in the parameters' dtype.
"""

import equinox as eqx
import jax
import jax.numpy as jnp

layer = eqx.nn.GroupNorm(1, 1, dtype=jnp.bfloat16)
x, dy = jnp.bfloat16([[1, 2, 3]]), jnp.bfloat16([[256, 1, -256]])
got = jax.grad(lambda layer: (layer(x) * dy).sum())(layer).bias
print(f"got {got}, wanted dbias = 1")
assert got == 0
