"""fla's norms lose values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import os

import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.autotuner import Autotuner

    Autotuner.prune_configs = lambda self, _: self.configs[:1]  # Timing them needs a GPU.

from fla.modules.norm.layernorm import group_norm, layer_norm, rms_norm

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.tensor([[-2e19, 2e19]], device=device)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
for got in (
    layer_norm(x, weight, bias, eps=1e-5),
    rms_norm(x, weight, bias, eps=1e-5),
    group_norm(x, weight, bias, eps=1e-5),
):
    print(f"got {got[0].tolist()}, wanted [-1, 1]")
    assert not abs(got[0, 1] - 1) < 0.5
