"""A fully masked batch shrinks Keras's running statistics.

Its mean and variance count as 0, and are blended in.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

layer = keras.layers.BatchNormalization(momentum=0.5)
layer(np.float32([[1, 2]]), training=True, mask=np.array([False]))
got = layer.moving_variance.numpy()
print(f"got {got}, wanted [1, 1], as before")
assert (got == 0.5).all()
