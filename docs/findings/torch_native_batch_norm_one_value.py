"""PyTorch's native BatchNorm makes the running variance NaN for a channel of one value.

It divides by n − 1. `F.batch_norm` refuses the call before it gets that far.
"""

import torch

mean, var = torch.zeros(1), torch.ones(1)
torch.native_batch_norm(torch.ones(1, 1), None, None, mean, var, True, 0.25, 1e-5)
print(f"got {var}, wanted 0.75 or an error")
assert var.isnan().all()
