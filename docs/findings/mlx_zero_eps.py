"""MLX's layers refuse ε = 0.

The formula is well defined wherever the variance is positive, and `mx.fast` accepts it.
"""

import mlx.core as mx
from mlx import nn

try:
    got = nn.BatchNorm(1, eps=0.0)(mx.array([[-1.0], [1.0]]))
except ValueError as error:
    got = error
print(f"got {got}, wanted [-1, 1]")
assert isinstance(got, ValueError)
