"""An empty batch turns Keras's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good. The gradient of gamma is NaN too.
"""

import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

layer = keras.layers.BatchNormalization()
x = np.ones((0, 1), "float32")
layer(x, training=True)
running = [layer.moving_mean.numpy(), layer.moving_variance.numpy()]
fresh = [np.float32([0]), np.float32([1])]
gradients = jax.grad(lambda p: layer.stateless_call(p, fresh, x, training=True)[0].sum())
got = np.concatenate([*running, gradients(layer.get_weights()[:2])[0]])
print(f"got {got}, wanted mean 0, variance 1 and dgamma 0")
assert np.isnan(got).all()
