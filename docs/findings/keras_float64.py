"""Keras computes float64 in float32.

Unless `KERAS_X64_MODE=explicit_x64` is set, a float64 layer narrows x, and widens only its result.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

with jax.enable_x64():
    layer = keras.layers.LayerNormalization(epsilon=1e-30, dtype="float64")
    got = np.asarray(layer(np.array([[1, 1 + 1e-9]])))
print(f"got {got}, wanted [-1, 1]")
assert got.dtype == "float64"
assert (got == 0).all()
