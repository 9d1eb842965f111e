"""Keras does not return exactly the bias for a constant group.

BatchNormalization computes x · scale + shift, and the two large terms do not cancel exactly. In
LayerNormalization and GroupNormalization the mean is a rounded sum times a rounded 1/n, which need
not give back the value.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

layer = keras.layers.BatchNormalization(beta_initializer=keras.initializers.Constant(0.1))
got = layer(np.float32([[1000.1], [1000.1]]), training=True)[0, 0]
print(f"got {got}, wanted 0.1")
assert abs(got - 0.1) > 1e-4

x = np.linspace(1, 2, 10, dtype="float32")[:, None].repeat(7, 1)
layers = [keras.layers.LayerNormalization(), keras.layers.GroupNormalization(1)]
got = [abs(layer(x)).max().item() for layer in layers]
print(f"got {got}, wanted zeros")
assert all(got)
