"""FlashAttention's LayerNorm does not give exactly the bias for a constant row.

The mean is rounded, and 1/√ε magnifies the difference.
"""

import os
import sys
from unittest.mock import MagicMock

import torch

sys.modules.setdefault("flash_attn_2_cuda", MagicMock())  # The norms do not use the extension.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    # With warps this wide there is one configuration, and so nothing to time.
    torch.cuda.get_device_properties = lambda _: MagicMock(warp_size=1024)
    torch.cuda.current_device = torch.cuda.device = MagicMock()

from flash_attn.ops.triton.layer_norm import layer_norm_fn  # noqa: E402

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.linspace(1000, 1001, 16, device=device)[:, None].repeat(1, 7)
weight, bias = torch.ones(7, device=device), torch.zeros(7, device=device)
got = layer_norm_fn(x, weight, bias, eps=1e-5).abs().max()
print(f"got up to {got:.3f}, wanted 0")
assert got > 0.01
