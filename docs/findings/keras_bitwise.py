"""A row's bits from Keras on JAX depend on the batch size.

XLA compiles another order of arithmetic for each batch size, so the last bits of a row differ.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

x = np.random.default_rng(0).normal(1, 1, (8, 1000)).astype("float32")
layer = keras.layers.LayerNormalization(center=False, scale=False)
normalise = jax.jit(lambda x: layer(x))
got = sum((normalise(x[[i]]) != normalise(x)[i]).any() for i in range(8))
print(f"got {got}, wanted 0 rows that differ")
assert got > 0
