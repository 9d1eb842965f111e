"""PyTorch raises for 16-bit x with a float32 bias and no weight.

LayerNorm and GroupNorm do so in the backward, and InstanceNorm in the forward if it has running
statistics. Each takes the call once there is a float32 weight too.
"""

import torch
import torch.nn.functional as F

x = torch.randn(1, 2, 2, dtype=torch.bfloat16, requires_grad=True)
bias = torch.zeros(2, requires_grad=True)
for call in (
    lambda weight: F.layer_norm(x, (2,), weight, bias).sum().backward(),
    lambda weight: F.group_norm(x, 1, weight, bias).sum().backward(),
    lambda weight: F.instance_norm(x, torch.zeros(2), torch.ones(2), weight, bias),
):
    call(torch.ones(2))
    try:
        call(None)
    except RuntimeError as error:
        print(f"got {error!r}, wanted a result")
    else:
        raise AssertionError
