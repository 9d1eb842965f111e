"""PyTorch's GroupNorm gives a NaN dx for a large constant group with a tiny ε.

Its terms grow as x² · rstd³, and overflow float32 before they cancel.
"""

import torch

x = torch.full((1, 1), 1e15, dtype=torch.bfloat16, requires_grad=True)
y = torch.native_group_norm(x, torch.tensor([1.1]), None, 1, 1, 1, 1, 1e-12)[0]
got = torch.autograd.grad(y, x, torch.full_like(y, 1.3))[0].item()
print(f"got {got}, wanted 0")
assert got != got
