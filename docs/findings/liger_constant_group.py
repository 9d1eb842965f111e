"""Liger's LayerNorm does not give exactly the bias for a constant row.

The mean is rounded, and 1/√ε magnifies the difference.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.language.extra import libdevice

    libdevice.rsqrt = lambda x: tl.rsqrt(x)  # The interpreter has no libdevice.

from liger_kernel.ops.layer_norm import LigerLayerNormFunction

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.linspace(1000, 1001, 16, device=device)[:, None].repeat(1, 7)
weight, bias = torch.ones(7, device=device), torch.zeros(7, device=device)
got = LigerLayerNormFunction.apply(x, weight, bias, 1e-5).abs().max()
print(f"got up to {got:.3f}, wanted 0")
assert got > 0.01
