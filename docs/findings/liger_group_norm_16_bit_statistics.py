"""Liger's GroupNorm saves its mean and rstd in x's dtype.

In 16 bits the backward then centres x on a rounded mean, so the gradients are wrong where y is
right. Its LayerNorm saves them in float32.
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
x = torch.tensor([[[64, 64.0625]]], dtype=torch.float16, device=device)
weight = torch.ones(1, dtype=torch.float16, device=device, requires_grad=True)
y = LigerGroupNormFunction.apply(x, weight, torch.zeros_like(weight), 1, 1, 1e-5)
y.sum().backward()
print(f"got y = {y.flatten().tolist()} and dweight = {weight.grad.item()}, wanted dweight = 0")
assert weight.grad.item() > 1
