"""PyTorch does not return exactly the bias for a constant group.

The kernels compute x · scale + shift, and the two large terms do not cancel exactly. LayerNorm does
so only in 16 bits.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[[1000.1, 1000.1]]])
weight, bias = torch.tensor([1.0]), torch.tensor([0.1])
got = [
    F.batch_norm(x, None, None, weight, bias, training=True)[0, 0, 0] - bias,
    F.group_norm(x, 1, weight, bias)[0, 0, 0] - bias,
    F.instance_norm(x, weight=weight, bias=bias)[0, 0, 0] - bias,
    F.layer_norm(x.half(), (2,))[0, 0, 0],
]
got = [error.item() for error in got]
print(f"got {got}, wanted no difference from the bias")
assert all(got)
