"""Compiled LayerNorm and GroupNorm save their mean in 16 bits on the CPU.

The backward then centres x on a rounded mean, so the gradients are wrong where y is right.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([64, 64.5], dtype=torch.bfloat16).repeat(4, 8)
for norm, over in ((F.layer_norm, (16,)), (F.group_norm, 1)):
    weight = torch.ones(16, dtype=torch.bfloat16, requires_grad=True)
    y = torch.compile(norm, dynamic=True)(x, over, weight)
    y.sum().backward()
    print(f"got y = {y[0, :2].tolist()} and dweight = {weight.grad[:2].tolist()}, wanted [-4, 4]")
    assert weight.grad[1] > 7
