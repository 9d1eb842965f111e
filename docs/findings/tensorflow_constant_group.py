"""tf.nn.batch_normalization does not give the offset for a constant group.

It computes x · scale + (offset − mean · scale), and the two large terms do not cancel exactly.
"""

import tensorflow as tf

x = tf.constant([1000.0, 1000.0])
got = tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), 0.1, None, 1e-5).numpy()
print(f"got {got}, wanted 0.1")
assert abs(got[0] - 0.1) > 0.005
