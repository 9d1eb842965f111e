"""MLX's GroupNorm and InstanceNorm raise on an empty batch.

They reshape x with a size of −1, which cannot be inferred from no elements.
"""

import mlx.core as mx
from mlx import nn

got = []
for layer in (nn.GroupNorm(1, 1, pytorch_compatible=True), nn.InstanceNorm(1)):
    try:
        got.append(layer(mx.ones((0, 2, 1))))
    except ValueError as error:
        got.append(error)
print(f"got {got}, wanted empty arrays")
assert all(isinstance(each, ValueError) for each in got)
