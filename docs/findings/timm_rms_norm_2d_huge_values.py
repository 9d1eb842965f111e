"""timm's RmsNorm2d loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import torch
from timm.layers import RmsNorm2d

got = RmsNorm2d(2)(torch.tensor([-1e20, 1e20]).reshape(1, 2, 1, 1)).flatten()
print(f"got {got.tolist()}, wanted [-1, 1]")
assert not got.any()
