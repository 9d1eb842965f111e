"""PyTorch's BatchNorm and InstanceNorm give a wrong dx for some strides of dy or x.

With a batch of one, a permuted dy or x that also counts as channels-last is paired with a
contiguous partner as if both had one layout.
"""

import torch
import torch.nn.functional as F


def permuted(array):
    return array.permute(3, 2, 1, 0).flatten().view(3, 1, 2, 1).permute(3, 2, 1, 0)


def gradient(x, dy):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(F.batch_norm(x, None, None, training=True), x, dy)[0].flatten()


x = torch.tensor([[[[0.0, 1, 3]], [[0, 1, 3]]]])
dy = torch.tensor([[[[0.0, 0, 0]], [[1, 0, 0]]]])
assert torch.equal(permuted(x), x)
wanted = gradient(x, dy)
for got in (gradient(x, permuted(dy)), gradient(permuted(x), dy)):
    print(f"got {got}, wanted {wanted}")
    assert (got - wanted).abs().max() > 0.1
