"""An empty batch turns tinygrad's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good.
"""

import numpy as np
from tinygrad import Context, Tensor, nn

with Context(DEV="CPU", TRAINING=1):
    layer = nn.BatchNorm(1)
    layer(Tensor.zeros(0, 1))
    got = [layer.running_mean.item(), layer.running_var.item()]
print(f"got {got}, wanted mean 0 and variance 1, as before")
assert np.isnan(got[0])
