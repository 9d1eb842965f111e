"""The RMSNorm of Diffusers accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import torch
from diffusers.models.normalization import RMSNorm

got = RMSNorm(2, eps=-0.75)(torch.tensor([-1.0, 1.0]))
print(f"got {got.tolist()}, wanted an error")
assert got[1] == 2
