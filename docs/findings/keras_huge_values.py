"""Keras loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

got = keras.layers.LayerNormalization()(np.float32([[-2e19, 2e19]]))[0]
print(f"got {got}, wanted [-1, 1]")
assert not abs(got[1] - 1) < 0.5
