"""fla's norms accept a negative ε.

No error is raised, and the output is silently too large.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.autotuner import Autotuner

    Autotuner.prune_configs = lambda self, _: self.configs[:1]  # Timing them needs a GPU.

from fla.modules.norm.layernorm import group_norm, layer_norm, rms_norm

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.tensor([[-1.0, 1.0]], device=device)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
for got in (
    layer_norm(x, weight, bias, eps=-0.75),
    rms_norm(x, weight, bias, eps=-0.75),
    group_norm(x, weight, bias, eps=-0.75),
):
    print(f"got {got[0].tolist()}, wanted an error")
    assert got[0, 1] > 1.9
