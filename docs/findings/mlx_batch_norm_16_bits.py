"""MLX's BatchNorm computes in 16 bits.

Every step is rounded to x's dtype. Here the mean, 300.125, becomes 300.
"""

import mlx.core as mx
from mlx import nn

layer = nn.BatchNorm(1)
layer.set_dtype(mx.float16)
got = layer(mx.array([[300], [300.25]], mx.float16))[:2, 0].tolist()
print(f"got {got}, wanted [-1, 1]")
assert got[0] == 0
