"""On CUDA, PyTorch's norms fail where the squares of x overflow.

The result does not depend on the scale of x, and could be had by scaling first.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
x, wrong = torch.tensor([[[3e19, -3e19, 3e19, -3e19]]]), 0
for got in (
    F.layer_norm(x, (4,)),
    F.rms_norm(x, (4,)),
    F.batch_norm(x, None, None, training=True),
    F.group_norm(x, 1),
    F.instance_norm(x),
):
    print(f"got {got.flatten().tolist()}, wanted [1, -1, 1, -1]")
    wrong += not torch.allclose(got, x.sign())
assert wrong == 5
