"""The gradient of `jax.nn.standardize` in bfloat16 is far out once there are many rows.

A row that gets the right dx by itself gets nearly three times that among 4104 copies of itself.
float16 and float32 are right at both sizes.
"""

import jax
import jax.numpy as jnp


def gradient(rows, dtype):
    x = jnp.zeros((rows, 128), dtype).at[:, 0].set(27).at[:, -1].set(20)
    dy = jnp.ones_like(x).at[:, 0].set(256)
    return float(jax.vjp(jax.nn.standardize, x)[1](dy)[0][0, 0])


got, alone, wanted = gradient(4104, "bfloat16"), gradient(1, "bfloat16"), gradient(4104, "float32")
print(f"got {got}, and {alone} for one row; wanted {wanted}")
assert abs(alone - wanted) < 0.5
assert got > 2 * wanted
