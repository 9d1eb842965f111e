"""tf.nn.moments overflows float16 once the deviation reaches 256.

It computes the variance in float32, and then casts it back. The normalised values are zeros.
"""

import tensorflow as tf

x = tf.constant([-256, 256], tf.float16)
mean, variance = tf.nn.moments(x, [0])
got = tf.nn.batch_normalization(x, mean, variance, None, None, 1e-5).numpy()
print(f"got {got} from a variance of {variance}, wanted [-1, 1]")
assert not got.any()
