"""The RMSNorm of Diffusers takes the statistics of float64 in float32.

It casts x to float32 before it squares it, whatever its dtype. That widens 16 bits, and silently
narrows float64.
"""

import torch
from diffusers.models.normalization import RMSNorm

x = torch.tensor([-0.1, 0.1], dtype=torch.float64)
got, wanted = RMSNorm(2, eps=0.01).double()(x)[1].item(), 0.1 / (0.1**2 + 0.01) ** 0.5
print(f"got {got}, wanted {wanted}")
assert 1e-9 < abs(got - wanted) < 1e-6
