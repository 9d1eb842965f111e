"""On CUDA, PyTorch's GroupNorm refuses one value, and InstanceNorm an empty batch.

Both calls have a result by the formula.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
raised = 0
for call in (
    lambda: F.group_norm(torch.ones(1, 1), 1),
    lambda: F.instance_norm(torch.ones(0, 1, 2), weight=torch.ones(1), bias=torch.zeros(1)),
):
    try:
        call()
    except (ValueError, IndexError) as error:
        print(f"got {error!r}, wanted a result")
        raised += 1
assert raised == 2
