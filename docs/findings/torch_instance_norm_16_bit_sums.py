"""PyTorch's InstanceNorm rounds each example's share of dweight and dbias to 16 bits.

The parameters are repeated for each example, and the gradients of the copies are then added. Here
the shares are 257 and −256, and the first becomes 256.
"""

import torch
import torch.nn.functional as F

x, dy = torch.tensor([[[[0, 1]], [[0, 1]]], [[[256, 1]], [[-256, 0]]]], dtype=torch.bfloat16)
mean, var, weight, bias = torch.tensor([[0], [1], [1], [0]], dtype=torch.bfloat16)
y = F.instance_norm(x, mean, var, weight, bias.requires_grad_(), use_input_stats=False)
got = torch.autograd.grad(y, bias, dy)[0].item()
print(f"got {got}, wanted 1")
assert got == 0
