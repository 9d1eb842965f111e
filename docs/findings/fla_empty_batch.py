"""The backward of fla's norms divides by zero on an empty batch.

It launches at most one program a row, and shares the rows out among them. The forward takes such a
batch, as an expert that is sent no tokens gets.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.autotuner import Autotuner

    Autotuner.prune_configs = lambda self, _: self.configs[:1]  # Timing them needs a GPU.

from fla.modules.norm.layernorm import group_norm, layer_norm, rms_norm

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.empty(0, 2, device=device, requires_grad=True)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
for norm in (layer_norm, rms_norm, group_norm):
    y = norm(x, weight, bias)
    try:
        got = torch.autograd.grad(y.sum(), x)
    except ZeroDivisionError as error:
        got = error
    print(f"got {got!r}, wanted an empty gradient")
    assert isinstance(got, ZeroDivisionError)
