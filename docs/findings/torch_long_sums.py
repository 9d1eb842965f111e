"""The error of PyTorch's BatchNorm and InstanceNorm grows in step with the group.

They add values one after another, so the mean of many equal values drifts away from them.
"""

import torch
import torch.nn.functional as F

x = torch.full((1000 * torch.get_num_threads(), 1), 1000.1)
batch = F.batch_norm(x, None, None, training=True)
instance = F.instance_norm(torch.full((1, 1, 100_000), 0.1, dtype=torch.float64))
got = [batch[0, 0].item(), instance[0, 0, 0].item()]
print(f"got {got}, wanted zeros")
assert abs(got[0]) > 0.5
assert abs(got[1]) > 1e-11
