"""PyTorch's LayerNorm and GroupNorm save 16-bit statistics for the backward pass.

The forward pass is right, but the gradients use a mean that was rounded to x's dtype: 300 here, for
300.125.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[300, 300.25]], dtype=torch.float16)
weight = torch.ones(2, dtype=torch.float16, requires_grad=True)
bias = torch.zeros(2, dtype=torch.float16)
outputs = [F.layer_norm(x, (2,), weight, bias), F.group_norm(x, 1, weight, bias)]
got = [torch.autograd.grad(y.sum(), weight)[0].tolist() for y in outputs]
print(f"got {got}, wanted dweight = [-1, 1] from both")
assert all(dweight[0] == 0 for dweight in got)
