"""TensorFlow accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import numpy as np
import tensorflow as tf

x = tf.reshape([-1.0, 1.0], (2, 1, 1, 1))
for y in (
    tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), None, None, -0.75),
    tf.compat.v1.nn.fused_batch_norm(x, [1.0], [0.0], epsilon=-0.75)[0],
):
    got = np.ravel(y)
    print(f"got {got}, wanted an error")
    assert np.allclose(got, [-2, 2])
