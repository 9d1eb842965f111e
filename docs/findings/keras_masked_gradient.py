"""A NaN that Keras masks out still reaches its gradients.

The padding is left out of the statistics but is normalised like the rest, so the backward pass
multiplies it by zero.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

x = np.float32([[1, 1], [2, 2], [4, 4], [np.nan, np.nan]])
mask = np.array([True, True, True, False])
layer = keras.layers.BatchNormalization()
got = jax.grad(lambda x: layer(x, training=True, mask=mask)[0, 0])(x)[:3, 0]
print(f"got {got}, wanted finite numbers")
assert np.isnan(got).all()
