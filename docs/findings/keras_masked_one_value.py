"""Keras's masked BatchNormalization divides by slightly more than the count.

It adds 1e-7 to the number of real values, so the mean of one value falls short of it. So
float64 is no more accurate than float32 under a mask.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

layer = keras.layers.BatchNormalization(epsilon=1e-5)
got = layer(np.float32([[1000, 1000]]), training=True, mask=np.array([True]))[0, 0]
print(f"got {got}, wanted 0")
assert abs(got) > 0.01
