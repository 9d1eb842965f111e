"""Keras accepts a negative ε, except in GroupNormalization.

No error is raised, and the output is silently too large.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

got = keras.layers.LayerNormalization(epsilon=-0.75)(np.float32([[-1, 1]]))[0]
print(f"got {got}, wanted an error")
assert got[1] > 1.9
