"""timm's RmsNorm2d accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import torch
from timm.layers import RmsNorm2d

got = RmsNorm2d(2, eps=-0.75)(torch.tensor([-1.0, 1.0]).reshape(1, 2, 1, 1)).flatten()
print(f"got {got.tolist()}, wanted an error")
assert got[1] == 2
