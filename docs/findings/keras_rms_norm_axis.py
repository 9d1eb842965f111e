"""Keras's RMSNormalization scales the wrong axis unless it normalises the last.

The scale is broadcast against x's trailing axes, whatever `axis` is. That raises if the sizes
differ, and is silently wrong if they are equal.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

layer = keras.layers.RMSNormalization(axis=0, epsilon=0.0)
layer.build((2, 2))
layer.set_weights([np.float32([1, 2])])
got = layer(np.ones((2, 2), "float32")).round().tolist()
print(f"got {got}, wanted [[1, 1], [2, 2]]")
assert got == [[1, 2], [1, 2]]
