"""Qwen3-Next's float16 dx overflows under a large gate.

The normalised value is narrowed to float16 before the weight and the gate, so its gradient,
dy · SiLU(gate) · weight, is float16 too. That overflows before it is divided by the deviation.
"""

import torch
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated


def gradient(dtype):
    x, gate, dy = torch.tensor([[100, 100], [100, 100], [700, 0]], dtype=dtype)
    y = Qwen3NextRMSNormGated(2).to(dtype)(x.requires_grad_(), gate)
    return torch.autograd.grad(y, x, dy)[0]


got, wanted = gradient(torch.float16), gradient(torch.float32)
print(f"got {got}, wanted {wanted}")
assert wanted.abs().max() < 1000
assert not got.isfinite().any()
