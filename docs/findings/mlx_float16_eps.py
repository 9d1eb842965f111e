"""MLX's BatchNorm adds ε in float16.

A small ε and a variance near it are rounded coarsely or to zero, and the gradient of a constant
group overflows.
"""

import mlx.core as mx
from mlx import nn

layer = nn.BatchNorm(1, eps=1e-12)
layer.set_dtype(mx.float16)
got = layer(mx.zeros((2, 1), mx.float16))[:2, 0].tolist()
print(f"got {got}, wanted [0, 0]")
assert mx.isnan(mx.array(got)).all()
