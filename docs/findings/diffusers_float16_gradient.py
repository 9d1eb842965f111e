"""The float16 gradient of Diffusers' RMSNorm overflows when x is small.

x is used twice, and only one use casts it to float32. So the gradient has two parts, and each is
rounded to float16 before they are added. They overflow, although their sum fits.
"""

import torch
from diffusers.models.normalization import RMSNorm

x = torch.tensor([0, 1e-3], dtype=torch.float16, requires_grad=True)
dy = torch.tensor([0, 100], dtype=torch.float16)
(got,) = torch.autograd.grad(RMSNorm(2, eps=1e-6).half()(x), x, dy)
(wanted,) = torch.autograd.grad(RMSNorm(2, eps=1e-6)(x.float()), x, dy.float())
print(f"got {got.tolist()}, wanted {wanted.tolist()}")
assert wanted.isfinite().all()
assert got[1].isinf()
