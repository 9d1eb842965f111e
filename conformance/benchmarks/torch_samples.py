"""The peer of `normspec run torch`: PyTorch's own sample inputs, run and not judged."""

import torch
from torch.testing._internal.common_methods_invocations import op_db

NAMES = {f"nn.functional.{op}_norm" for op in ("layer", "rms", "batch", "group", "instance")}

calls = 0
for op in op_db:
    if op.name in NAMES:
        for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
            for sample in op.sample_inputs("cpu", dtype):
                op(sample.input, *sample.args, **sample.kwargs)
                calls += 1
print(calls, "calls")
