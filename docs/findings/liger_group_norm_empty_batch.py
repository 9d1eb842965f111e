"""Liger's GroupNorm raises on an empty batch.

It views x with a size of -1, which is ambiguous when x has no elements.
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
x = torch.empty(0, 2, 2, device=device)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
try:
    got = LigerGroupNormFunction.apply(x, weight, bias, 2, 2, 1e-5)
except RuntimeError as error:
    got = error
print(f"got {got!r}, wanted an empty result")
assert "cannot reshape" in str(got)
