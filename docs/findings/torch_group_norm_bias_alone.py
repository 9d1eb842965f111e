"""The backward of PyTorch's GroupNorm raises if there is a bias and no weight.

The forward takes the call. dbias is made in the likeness of the weight, which is not there.
"""

import torch
import torch.nn.functional as F

y = F.group_norm(torch.randn(1, 2, 3), 1, bias=torch.zeros(2, requires_grad=True))
try:
    y.sum().backward()
except RuntimeError as error:
    print(f"got {error!r}, wanted dbias = [3, 3]")
else:
    raise AssertionError
