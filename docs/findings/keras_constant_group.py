"""Keras's BatchNormalization does not return exactly the bias for a constant group.

It computes x · scale + shift, and the two large terms do not cancel exactly.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

layer = keras.layers.BatchNormalization(beta_initializer=keras.initializers.Constant(0.1))
got = layer(np.float32([[1000.1], [1000.1]]), training=True)[0, 0]
print(f"got {got}, wanted 0.1")
assert abs(got - 0.1) > 1e-4
