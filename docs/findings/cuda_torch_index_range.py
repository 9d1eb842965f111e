"""On CUDA, PyTorch's LayerNorm and RMSNorm backward leave dx wrong past 2³² elements.

The last row has the same x and dy as the first, and another dx.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
rows, width, wrong = 2**32 // 4099 + 9, 4099, 0
row, dy = torch.randn(2, width, dtype=torch.bfloat16)
for norm in (F.layer_norm, F.rms_norm):
    x = row.repeat(rows, 1).requires_grad_()
    (dx,) = torch.autograd.grad(norm(x, (width,)), x, dy.repeat(rows, 1))
    print(f"got {dx[-1, :3].tolist()}, wanted {dx[0, :3].tolist()}")
    wrong += not torch.equal(dx[0], dx[-1])
    del x, dx
assert wrong == 2
