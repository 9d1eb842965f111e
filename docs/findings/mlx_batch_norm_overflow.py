"""MLX's float16 BatchNorm overflows in a large batch.

The sum of squares is a float16, so it overflows although the values and their variance are small.
The running variance becomes infinite.
"""

import mlx.core as mx
from mlx import nn

layer = nn.BatchNorm(1)
layer.set_dtype(mx.float16)
got = layer(mx.array([[-8], [8]] * 512, mx.float16))[:2, 0].tolist()
print(f"got {got}, wanted [-1, 1]")
assert got == [0, 0]
assert mx.isinf(layer.running_var)
