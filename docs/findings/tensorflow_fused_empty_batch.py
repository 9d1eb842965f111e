"""An empty batch turns the running statistics of TensorFlow's FusedBatchNormV3 into NaN.

They stay so for good, although the batch should have left them as they were.
"""

import numpy as np
import tensorflow as tf

x = tf.zeros((0, 1, 1, 1))
running = {"mean": [0.0], "variance": [1.0], "exponential_avg_factor": 0.1}
_, *got = tf.compat.v1.nn.fused_batch_norm(x, [1.0], [0.0], **running)
print(f"got {np.ravel(got)}, wanted mean 0 and variance 1, as before")
assert np.isnan(got).all()
