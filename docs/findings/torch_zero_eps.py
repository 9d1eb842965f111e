"""PyTorch's BatchNorm refuses ε = 0 in training.

The formula is well defined wherever the variance is positive, and the other four operators accept
it.
"""

import torch
import torch.nn.functional as F

try:
    got = F.batch_norm(torch.tensor([[-1.0], [1.0]]), None, None, training=True, eps=0.0)
except ValueError as error:
    got = error
print(f"got {got}, wanted [-1, 1]")
assert isinstance(got, ValueError)
