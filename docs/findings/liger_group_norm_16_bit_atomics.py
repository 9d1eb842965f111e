"""Liger's GroupNorm adds up dweight and dbias in 16 bits.

Each example's share is rounded to bfloat16, even for float16, and then added atomically in the
parameter's own dtype. The error grows with the batch.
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
x = torch.tensor([[[-1.0, 1.0]]] * 256, dtype=torch.float16, device=device)
weight = torch.ones(1, dtype=torch.float16, device=device)
bias = torch.zeros_like(weight, requires_grad=True)
y = LigerGroupNormFunction.apply(x, weight, bias, 1, 1, 1e-5)
y.backward(torch.full_like(y, 1 + 2**-7))
print(f"got dbias = {bias.grad.item()}, wanted 516")
assert bias.grad.item() < 514
