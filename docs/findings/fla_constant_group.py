"""fla's LayerNorm does not give exactly the bias for a constant row.

The mean is rounded, and 1/√ε magnifies the difference.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.autotuner import Autotuner

    Autotuner.prune_configs = lambda self, _: self.configs[:1]  # Timing them needs a GPU.

from fla.modules.norm.layernorm import layer_norm

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.linspace(1000, 1001, 16, device=device)[:, None].repeat(1, 7)
weight, bias = torch.ones(7, device=device), torch.zeros(7, device=device)
got = layer_norm(x, weight, bias, eps=1e-5).abs().max()
print(f"got up to {got:.3f}, wanted 0")
assert got > 0.01
