"""On CUDA, PyTorch's LayerNorm and RMSNorm backward raise for many rows over several axes.

From 65,537 rows, dweight comes back flat, and autograd refuses it.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
weight, raised = torch.ones(2, 2, requires_grad=True), 0
for norm in (F.layer_norm, F.rms_norm):
    norm(torch.randn(65536, 2, 2), (2, 2), weight).sum().backward()
    try:
        norm(torch.randn(65537, 2, 2), (2, 2), weight).sum().backward()
    except RuntimeError as error:
        print(f"got {error!r}, wanted gradients")
        raised += 1
assert raised == 2
