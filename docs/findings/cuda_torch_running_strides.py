"""On CUDA, PyTorch's BatchNorm does not update running statistics that are not contiguous.

The same call does update contiguous ones.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
x, weight, bias = torch.tensor([[[1.0], [2]], [[3], [6]]]), torch.ones(2), torch.zeros(2)
stepped, dense = torch.zeros(4)[::2], torch.zeros(2)
for mean in (stepped, dense):
    F.batch_norm(x, mean, torch.ones(2), weight, bias, training=True, momentum=0.5)
print(f"got running_mean {stepped.tolist()}, wanted {dense.tolist()}")
assert not stepped.any()
assert dense.tolist() == [1, 2]
