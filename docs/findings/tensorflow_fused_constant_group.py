"""TensorFlow's FusedBatchNormV3 does not give the bias for a constant channel.

The mean is rounded, and what is left of x after it is divided by little more than √ε.
"""

import numpy as np
import tensorflow as tf

x = np.tile(np.linspace(1000, 2000, 100, dtype="float32"), (6, 1, 1, 1))
y, _, _ = tf.compat.v1.nn.fused_batch_norm(x, tf.ones(100), tf.zeros(100), epsilon=1e-5)
got = np.abs(y).max()
print(f"got up to {got}, wanted zeros")
assert got > 0.01
