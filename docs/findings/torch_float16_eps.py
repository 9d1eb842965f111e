"""PyTorch's float16 BatchNorm and InstanceNorm give NaN for a small ε.

The inverse deviation of a constant group, 1/√ε, overflows the float16 in which it is stored.
"""

import torch
import torch.nn.functional as F

x = torch.zeros(1, 1, 2, dtype=torch.float16)
batch = F.batch_norm(x, None, None, training=True, eps=1e-12)
got = torch.cat([batch, F.instance_norm(x, eps=1e-12)]).flatten()
print(f"got {got}, wanted zeros")
assert got.isnan().all()
