"""FlashAttention's norms raise on a stride that is never used.

They call `contiguous()` and then assert that the last stride is 1. PyTorch leaves that stride as it
is where the axis has size 1 or the tensor is empty.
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
one, two = torch.ones(1, device=device), torch.ones(2, device=device)
calls = {
    "a transposed x of width 1": (torch.ones(1, 2, device=device).T, one, None),
    "a stepped weight of width 1": (one[None], two[::2], None),
    "a stepped bias of width 1": (one[None], one, two[::2]),
    "a stepped residual of width 1": (one[None], one, None, two[None, ::2]),
    "a stepped x with no rows": (torch.ones(0, 4, device=device)[:, ::2], two, None),
}
for norm in (layer_norm_fn, rms_norm_fn):
    for name, arguments in calls.items():
        try:
            got = norm(*arguments)
        except AssertionError as error:
            got = error
        print(f"{norm.__name__}, {name}: got {got!r}, wanted a result")
        assert isinstance(got, AssertionError)
