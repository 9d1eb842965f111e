"""The 16-bit rstd of PyTorch's native BatchNorm is rounded twice.

The sum of squares is stored in x's dtype before rstd is made from it, so rstd can be further from
the exact value than one rounding would leave it.
"""

import torch

spread = torch.arange(1.0, 257)
x = torch.stack([-spread, spread]).bfloat16()
got = torch.native_batch_norm(x, None, None, None, None, True, 0.1, 1e-5)[2]
worst = (got / (spread**2 + 1e-5).rsqrt() - 1).abs().max().item()
print(f"got a relative error of {worst}, wanted at most {2**-8}")
assert worst > 2**-8
