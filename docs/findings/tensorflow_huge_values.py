"""TensorFlow loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import numpy as np
import tensorflow as tf

x = tf.reshape([-1e20, 1e20], (2, 1, 1, 1))
for y in (
    tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), None, None, 1e-3),
    tf.compat.v1.nn.fused_batch_norm(x, [1.0], [0.0], epsilon=1e-3)[0],
):
    got = np.ravel(y)
    print(f"got {got}, wanted [-1, 1]")
    assert not got.any()
