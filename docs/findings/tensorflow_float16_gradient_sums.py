"""TensorFlow sums the float16 gradients of tf.nn.batch_normalization in float16.

A sum of ones then stops growing at 2048.
"""

import tensorflow as tf

x, offset = tf.zeros((10_000, 2), tf.float16), tf.Variable(tf.zeros(2, tf.float16))
with tf.GradientTape() as tape:
    y = tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), offset, None, 1e-3)
got = float(tape.gradient(y, offset)[0])
print(f"got {got}, wanted 10000 for the gradient of the offset")
assert got < 9000
