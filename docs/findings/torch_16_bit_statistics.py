"""PyTorch's BatchNorm and InstanceNorm round their statistics to 16 bits.

When the parameters are 16-bit or absent, the mean and the inverse deviation are stored in x's dtype
before they are used. Here the mean, 300.125, becomes 300.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[[300, 300.25]]], dtype=torch.float16)
got = [F.batch_norm(x, None, None, training=True).tolist(), F.instance_norm(x).tolist()]
print(f"got {got}, wanted [-1, 1] from both")
assert all(y[0][0][0] == 0 for y in got)
