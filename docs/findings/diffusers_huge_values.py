"""The RMSNorm of Diffusers loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import torch
from diffusers.models.normalization import RMSNorm

got = RMSNorm(2, eps=1e-6)(torch.tensor([-1e20, 1e20]))
print(f"got {got.tolist()}, wanted [-1, 1]")
assert not got.any()
