"""FlashAttention's norms lose values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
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

from flash_attn.ops.triton.layer_norm import layer_norm_fn, rms_norm_fn  # noqa: E402

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.tensor([[-2e19, 2e19]], device=device)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
for got in (
    layer_norm_fn(x, weight, bias, eps=1e-5),
    rms_norm_fn(x, weight, bias, eps=1e-5),
):
    print(f"got {got[0].tolist()}, wanted [-1, 1]")
    assert not abs(got[0, 1] - 1) < 0.5
