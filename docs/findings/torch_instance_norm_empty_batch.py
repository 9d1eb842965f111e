"""PyTorch's InstanceNorm raises on an empty batch.

With a weight and a bias, a batch of no examples gives an IndexError.
"""

import torch
import torch.nn.functional as F

try:
    got = F.instance_norm(torch.zeros(0, 1, 2), weight=torch.ones(1), bias=torch.zeros(1))
except IndexError as error:
    got = error
print(f"got {got}, wanted an empty tensor")
assert isinstance(got, IndexError)
