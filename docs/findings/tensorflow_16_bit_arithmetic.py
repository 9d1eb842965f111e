"""tf.nn.batch_normalization cancels in 16 bits.

It computes x · scale + (offset − mean · scale), and rounds both terms to x's dtype, as
tf.nn.moments has rounded the mean. Where the mean is large beside the deviation, little is left
of y, and a group of one value loses its offset.
"""

import tensorflow as tf

for x, offset, wanted in (([100, 100.5], 0, [-1, 1]), ([3], 1, [1])):
    x = tf.constant(x, tf.bfloat16)
    y = tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), offset, None, 1e-5)
    print(f"got {y.numpy()}, wanted {wanted}")
    assert y[0] == 0
