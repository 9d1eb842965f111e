"""On CUDA, PyTorch's BatchNorm, GroupNorm and InstanceNorm do not give 0 for a constant group.

What is left is rounding, times 1/√ε.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
x = torch.linspace(0.3, 1.9, 8)[None, :, None].repeat(2, 1, 3)
weight, bias, wrong = torch.ones(8), torch.zeros(8), 0
for y in (
    F.batch_norm(x, bias.clone(), weight.clone(), weight, bias, training=True),
    F.group_norm(x, 8, weight, bias),
    F.instance_norm(x, weight=weight, bias=bias),
):
    print(f"got up to {y.abs().max():.3g}, wanted 0")
    wrong += bool(y.any())
assert wrong == 3
