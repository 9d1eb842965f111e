"""FlashAttention's norms silently leave some `out` buffers unwritten.

They reshape `out` to two axes. Where its strides allow no such view, that is a copy, and y goes to
the copy.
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
x = torch.tensor([-1.0, 1.0], device=device).repeat(2, 2, 1)
weight, bias = torch.ones(2, device=device), torch.zeros(2, device=device)
for norm in (layer_norm_fn, rms_norm_fn):
    out = torch.zeros(2, 3, 2, device=device)[:, :2]
    norm(x, weight, bias, out=out)
    print(f"got {out[0, 0].tolist()} in out, wanted [-1, 1]")
    assert not out.any()
