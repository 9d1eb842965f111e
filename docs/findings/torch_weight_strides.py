"""The backward of PyTorch's BatchNorm ignores the strides of the weight.

The forward pass is right, but dx is scaled by whatever lies next in the weight's buffer: here by
the 100 between its two ones.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[0.0, 0], [1, 1], [3, 3]], requires_grad=True)
dy = torch.tensor([[1.0, 1], [0, 0], [0, 0]])
weight = torch.tensor([1.0, 100, 1])[::2]
outputs = [F.batch_norm(x, None, None, w, training=True) for w in (weight, weight.contiguous())]
assert torch.allclose(*outputs)
got, wanted = (torch.autograd.grad(y, x, dy)[0][0] for y in outputs)
print(f"got {got}, wanted {wanted}")
assert abs(got[1] / wanted[1] - 100) < 0.01
