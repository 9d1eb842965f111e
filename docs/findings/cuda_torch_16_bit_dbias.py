"""On CUDA, PyTorch's bfloat16 BatchNorm and InstanceNorm lose digits of dbias.

A float32 dbias is just the sum of dy, and is right to only about three digits.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
torch.manual_seed(0)
x, dy = torch.randn(2, 4, 2, 2000, dtype=torch.bfloat16)
weight, bias = torch.ones(2, requires_grad=True), torch.zeros(2, requires_grad=True)
want, errors = dy.float().sum((0, 2)), []
for y in (
    F.batch_norm(x, None, None, weight, bias, training=True),
    F.instance_norm(x, weight=weight, bias=bias),
):
    (got,) = torch.autograd.grad(y, bias, dy)
    print(f"got {got.tolist()}, wanted {want.tolist()}")
    errors.append((got - want).abs().max())
assert min(errors) > 1e-3
