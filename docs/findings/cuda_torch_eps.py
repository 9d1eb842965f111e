"""On CUDA, PyTorch takes a negative ε, and its BatchNorm refuses ε = 0.

Only BatchNorm checks ε.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
x = torch.tensor([[[1.0, 3]]])
for got in (
    F.layer_norm(x, (2,), eps=-0.1),
    F.rms_norm(x, (2,), eps=-0.1),
    F.group_norm(x, 1, eps=-0.1),
    F.instance_norm(x, eps=-0.1),
):
    print(f"ε = -0.1: got {got.flatten().tolist()}, wanted an error")
try:
    F.batch_norm(x, None, None, training=True, eps=0.0)
except ValueError as error:
    print(f"ε = 0: got {error!r}, wanted [-1, 1]")
else:
    raise AssertionError
