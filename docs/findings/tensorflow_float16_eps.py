"""tf.nn.batch_normalization rounds ε to float16, where a small one vanishes.

A constant group then gives NaN.
"""

import numpy as np
import tensorflow as tf

x = tf.zeros(2, tf.float16)
got = tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), None, None, 1e-8).numpy()
print(f"got {got}, wanted zeros")
assert np.isnan(got).all()
