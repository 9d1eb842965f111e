"""PyTorch accepts a negative ε, except in BatchNorm.

No error is raised, and the output is silently too large.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[[-1.0, 1.0]]])
outputs = [
    F.layer_norm(x, (2,), eps=-0.75),
    F.rms_norm(x, (2,), eps=-0.75),
    F.group_norm(x, 1, eps=-0.75),
    F.instance_norm(x, eps=-0.75),
]
got = [y.flatten().tolist() for y in outputs]
print(f"got {got}, wanted errors")
assert got == [[-2, 2]] * 4
