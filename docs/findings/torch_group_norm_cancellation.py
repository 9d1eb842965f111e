"""PyTorch's GroupNorm loses the variance of channels-last input.

That kernel computes E[x²] − E[x]², which cancels when the mean is large beside the deviation. The
same values in the default layout come out right.
"""

import torch
import torch.nn.functional as F

x = 4096 + torch.arange(4.0).reshape(1, 2, 1, 2)
wanted = F.group_norm(x, 1).flatten()
got = F.group_norm(x.contiguous(memory_format=torch.channels_last), 1).flatten()
assert abs(wanted[3] - 1.3416) < 1e-3
print(f"got {got}, wanted {wanted}")
assert abs(got[3] - 1.3416) > 0.1
