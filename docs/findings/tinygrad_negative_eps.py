"""tinygrad accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import numpy as np
from tinygrad import Context, Tensor, nn

with Context(DEV="CPU", TRAINING=1):
    x = Tensor([[[-1.0, 1.0]]])
    for layer in (nn.LayerNorm(2, -0.75), nn.RMSNorm(2, -0.75), nn.BatchNorm(1, -0.75)):
        got = layer(x).numpy().ravel()
        print(f"got {got}, wanted an error")
        assert np.allclose(got, [-2, 2])
