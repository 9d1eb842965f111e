"""`jax.nn.standardize` overflows in float16 above 256.

It squares x in x's own dtype. The result is 0, or NaN where the mean's square overflows too.
"""

import jax
import jax.numpy as jnp

got = jax.nn.standardize(jnp.float16([[300, -300], [300, 300]]))
print(f"got {got}, wanted [[1, -1], [0, 0]]")
assert (got[0] == 0).all()
assert jnp.isnan(got[1]).all()
