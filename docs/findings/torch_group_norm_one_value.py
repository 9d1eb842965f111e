"""PyTorch's GroupNorm raises on groups of one value in a batch of one.

It applies BatchNorm's check of the batch size, so the same example is accepted beside any other.
"""

import torch
import torch.nn.functional as F

assert F.group_norm(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), 2).shape == (2, 2)
try:
    got = F.group_norm(torch.tensor([[1.0, 2.0]]), 2)
except ValueError as error:
    got = error
print(f"got {got}, wanted [0, 0]")
assert isinstance(got, ValueError)
