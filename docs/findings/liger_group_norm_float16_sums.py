"""The backward of Liger's GroupNorm sums dy in float16, and overflows.

With a scaled loss, dx is infinite although it is small, and so is a float32 dbias.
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
x = torch.tensor([[[-1.0, 1.0] * 256]], dtype=torch.float16, device=device, requires_grad=True)
weight = torch.ones(1, dtype=torch.float16, device=device)
bias = torch.zeros(1, device=device, requires_grad=True)
y = LigerGroupNormFunction.apply(x, weight, bias, 1, 1, 1e-5)
y.backward(torch.full_like(y, 256))
print(f"got dx = {x.grad[0, 0, 0]} and dbias = {bias.grad[0]}, wanted 0 and 131072")
assert not x.grad.isfinite().any()
assert not bias.grad.isfinite().any()
