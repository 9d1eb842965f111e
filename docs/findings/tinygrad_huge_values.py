"""tinygrad loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import numpy as np
from tinygrad import Context, Tensor, nn

with Context(DEV="CPU", TRAINING=1):
    x = Tensor([[[-1e20, 1e20]]])
    for layer in (nn.LayerNorm(2), nn.RMSNorm(2), nn.BatchNorm(1)):
        got = layer(x).numpy().ravel()
        print(f"got {got}, wanted [-1, 1]")
        assert not np.any(got)
