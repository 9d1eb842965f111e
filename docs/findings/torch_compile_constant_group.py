"""Compiled GroupNorm does not return exactly the bias for a constant group.

`torch.compile` turns it into x · scale + shift, and the two large terms do not cancel exactly.
"""

import torch
import torch.nn.functional as F

x, weight, bias = torch.tensor([[1000.1, 1000.1]]), torch.ones(2), torch.full((2,), 0.1)
got = torch.compile(F.group_norm, dynamic=True)(x, 1, weight, bias)[0, 0]
print(f"got {got}, wanted 0.1")
assert abs(got - 0.1) > 1e-3
