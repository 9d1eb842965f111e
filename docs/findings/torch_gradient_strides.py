"""PyTorch's BatchNorm and InstanceNorm give a wrong dx for some strides of dy.

With a batch of one, a permuted dy that also counts as channels-last is read as if it were
contiguous.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[[[0.0, 1, 3]], [[0, 1, 3]]]], requires_grad=True)
dy = torch.tensor([0.0, 1, 0, 0, 0, 0]).reshape(3, 1, 2, 1).permute(3, 2, 1, 0)
y = F.batch_norm(x, None, None, training=True)
wanted = torch.autograd.grad(y, x, dy.contiguous(), retain_graph=True)[0].flatten()
got = torch.autograd.grad(y, x, dy)[0].flatten()
print(f"got {got}, wanted {wanted}")
assert (got - wanted).abs().max() > 0.1
