"""On CUDA, PyTorch's backward raises for a bias with no weight.

BatchNorm, GroupNorm and InstanceNorm do so at any size, and LayerNorm on over 65,536 rows.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
x, bias = torch.randn(2, 2, 2, requires_grad=True), torch.zeros(2, requires_grad=True)
rows = torch.randn(65537, 2, dtype=torch.bfloat16, requires_grad=True)
raised = 0
for call in (
    lambda: F.batch_norm(x, None, None, None, bias, training=True),
    lambda: F.group_norm(x, 1, None, bias),
    lambda: F.instance_norm(x, bias=bias),
    lambda: F.layer_norm(rows, (2,), None, bias.bfloat16()),
):
    try:
        call().sum().backward()
    except RuntimeError as error:
        print(f"got {error!r}, wanted gradients")
        raised += 1
assert raised == 4
