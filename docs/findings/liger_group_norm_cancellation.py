"""Liger's GroupNorm loses the variance when the mean is large.

It computes E[x²] − E[x]², which can even come out negative, and y is then NaN.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.language.extra import libdevice

    libdevice.rsqrt = lambda x: tl.rsqrt(x)  # The interpreter has no libdevice.

from liger_kernel.ops.group_norm import LigerGroupNormFunction

device = "cuda" if torch.cuda.is_available() else "cpu"
x = 10000 + torch.arange(4.0, device=device).view(1, 1, 4)
weight, bias = torch.ones(1, device=device), torch.zeros(1, device=device)
got = LigerGroupNormFunction.apply(x, weight, bias, 1, 1, 1e-5).flatten()
print(f"got {got.tolist()}, wanted [-1.342, -0.447, 0.447, 1.342]")
assert not abs(got[3] - 1.342) < 0.1
