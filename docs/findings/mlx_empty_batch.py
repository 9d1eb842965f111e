"""An empty batch turns MLX's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good.
"""

import mlx.core as mx
from mlx import nn

layer = nn.BatchNorm(1)
layer(mx.ones((0, 1)))
got = mx.concatenate([layer.running_mean, layer.running_var])
print(f"got {got}, wanted mean 0 and variance 1, as before")
assert mx.isnan(got).all()
