"""On a GPU too, a row's bits from Flax depend on the batch size.

XLA compiles another order of arithmetic for each batch size.
"""

import flax.linen as nn
import jax
import numpy as np

jax.config.update("jax_enable_x64", True)
differing = []
for layer, shape in ((nn.LayerNorm(), (70, 1000)), (nn.GroupNorm(2), (70, 250, 4))):
    x = np.random.default_rng(0).normal(1, 1, shape)
    normalise = jax.jit(lambda x, layer=layer: layer.init_with_output(jax.random.key(0), x)[0])
    differing.append(int(sum((normalise(x[[i]]) != normalise(x)[i]).any() for i in range(70))))
    print(f"{type(layer).__name__}: got {differing[-1]}, wanted 0 rows that differ")
assert jax.default_backend() == "gpu"
assert all(differing)
