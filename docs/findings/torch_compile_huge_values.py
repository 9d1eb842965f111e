"""`torch.compile` loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import torch
import torch.nn.functional as F

got = torch.compile(F.layer_norm, dynamic=True)(torch.tensor([-2e19, 2e19]), (2,))
print(f"got {got}, wanted [-1, 1]")
assert not abs(got[1] - 1) < 0.5
