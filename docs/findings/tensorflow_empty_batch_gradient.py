"""An empty batch gives NaN for the gradient of the scale of tf.nn.batch_normalization.

tf.nn.moments gives 0/0, and the gradient is a sum of nothing times that.
"""

import numpy as np
import tensorflow as tf

x, scale = tf.zeros((0, 1)), tf.Variable([1.0])
with tf.GradientTape() as tape:
    y = tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), None, scale, 1e-5)
got = tape.gradient(y, scale).numpy()
print(f"got {got}, wanted 0")
assert np.isnan(got).all()
