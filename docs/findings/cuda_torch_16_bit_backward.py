"""On CUDA, the backward of PyTorch's float16 BatchNorm and InstanceNorm overflows.

With x and dy near 300, dx is small, and comes out as NaN.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")


def dx(norm, dtype):
    x = torch.tensor([[[300.0, -300, 250, -280, 290, -260, 270]]], dtype=dtype, requires_grad=True)
    dy = torch.tensor([[[300.0, 100, 280, 140, 320, 120, 260]]], dtype=dtype)
    weight, bias = torch.ones(1, dtype=dtype), torch.zeros(1, dtype=dtype)
    return torch.autograd.grad(norm(x, weight, bias), x, dy)[0].flatten()[:3]


wrong = 0
for norm in (
    lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True),
    lambda x, weight, bias: F.instance_norm(x, None, None, weight, bias),
):
    print(f"wanted {dx(norm, torch.float64).tolist()}")
    for dtype in (torch.float16, torch.bfloat16):
        print(f"{dtype}: got {dx(norm, dtype).tolist()}")
    wrong += not dx(norm, torch.float16).isfinite().all()
assert wrong == 2
