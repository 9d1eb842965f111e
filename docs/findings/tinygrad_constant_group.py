"""tinygrad does not give zeros for a constant group.

The mean is rounded, and what is left of x after it is divided by little more than √ε.
"""

import numpy as np
from tinygrad import Context, Tensor, nn

rows = np.linspace([1000] * 6, 2000, 100, dtype="float32")
with Context(DEV="CPU", TRAINING=1):
    for y in (nn.LayerNorm(6)(Tensor(rows)), nn.BatchNorm(100)(Tensor(rows.T.copy()))):
        got = abs(y.numpy()).max()
        print(f"got up to {got}, wanted zeros")
        assert got > 0.01
