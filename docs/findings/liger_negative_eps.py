"""Liger's norms accept a negative ε.

No error is raised, and the output is silently too large.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.language.extra import libdevice

    libdevice.rsqrt = lambda x: tl.rsqrt(x)  # The interpreter has no libdevice.

from liger_kernel.ops.group_norm import LigerGroupNormFunction
from liger_kernel.ops.layer_norm import LigerLayerNormFunction
from liger_kernel.ops.rms_norm import LigerRMSNormFunction

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.tensor([[-1.0, 1.0]], device=device)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
for got in (
    LigerLayerNormFunction.apply(x, weight, bias, -0.75),
    LigerRMSNormFunction.apply(x, weight, -0.75),
    LigerGroupNormFunction.apply(x[..., None], weight, bias, 2, 1, -0.75).squeeze(-1),
):
    print(f"got {got[0].tolist()}, wanted an error")
    assert got[0, 1] > 1.9
