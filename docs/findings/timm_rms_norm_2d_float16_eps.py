"""timm's RmsNorm2d rounds ε to float16, where a small one vanishes.

A pixel of zeros then gives NaN.
"""

import torch
from timm.layers import RmsNorm2d

x = torch.zeros(1, 2, 1, 1, dtype=torch.float16)
got = RmsNorm2d(2, eps=1e-8).half()(x).flatten()
print(f"got {got.tolist()}, wanted zeros")
assert got.isnan().all()
