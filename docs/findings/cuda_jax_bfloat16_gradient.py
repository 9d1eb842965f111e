"""On a GPU too, the gradient of `jax.nn.standardize` in bfloat16 is out by many roundings.

Its statistics have 16 bits, which is felt most where the mean is large.
"""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.default_rng(0)
x, dy = (jnp.asarray(rng.normal(mean, 1, (4, 16)), "bfloat16") for mean in (8, 0))
got, wanted = (
    jax.vjp(jax.nn.standardize, x.astype(dtype))[1](dy.astype(dtype))[0].astype("float32")
    for dtype in ("bfloat16", "float32")
)
worst = abs(got - wanted).argmax()
print(f"got {got.ravel()[worst]:.3g}, wanted {wanted.ravel()[worst]:.3g}")
assert jax.default_backend() == "gpu"
assert abs(got - wanted).max() > 0.1
