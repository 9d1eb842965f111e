"""Keras's GroupNormalization refuses ε = 0.

The formula is well defined wherever the variance is positive, and the other layers accept it.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

try:
    got = keras.layers.GroupNormalization(1, epsilon=0.0)(np.float32([[-1, 1]]))
except ValueError as error:
    got = error
print(f"got {got}, wanted [-1, 1]")
assert isinstance(got, ValueError)
