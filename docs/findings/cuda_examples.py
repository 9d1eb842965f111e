"""The two example kernels take a negative ε and overflow on huge values, as plain kernels do.

The one in Triton also leaves rounding in a constant group.
"""

import runpy
from pathlib import Path

import cupy
import torch

EXAMPLES = Path(__file__).parents[1] / "examples"
rms_norm = runpy.run_path(str(EXAMPLES / "cupy_kernel.py"))["rms_norm"]
layer_norm = runpy.run_path(str(EXAMPLES / "triton_kernel.py"))["layer_norm"]
x, one = torch.tensor([[1.0, -1, 1, -1]], device="cuda"), torch.ones(4, device="cuda")
for norm in (
    lambda x, eps: rms_norm(cupy.asarray(x), cupy.asarray(one), eps=eps).tolist()[0],
    lambda x, eps: layer_norm(x, one, 0 * one, eps=eps).tolist()[0],
):
    print(f"ε = -0.1: got {norm(x, -0.1)}, wanted an error")
    print(f"x = ±3e19: got {norm(3e19 * x, 1e-5)}, wanted [1, -1, 1, -1]")
    assert norm(3e19 * x, 1e-5) == [0] * 4
constant = torch.linspace(500, 2000, 64, device="cuda")[:, None].repeat(1, 3)
y = layer_norm(constant, one[:3], 0 * one[:3], eps=1e-5)
print(f"constant groups: got up to {y.abs().max():.3g}, wanted 0")
assert y.any()
