"""On CUDA, PyTorch's GroupNorm backward raises for over 65,535 groups.

The same call with one group fewer gives its gradients.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")


def backward(groups):
    x = torch.randn(1, groups, 2, requires_grad=True)
    F.group_norm(x, groups, torch.ones(groups), torch.zeros(groups)).sum().backward()
    torch.cuda.synchronize()


backward(65535)
try:
    backward(65536)
except RuntimeError as error:
    print(f"got {str(error).splitlines()[0]!r}, wanted gradients")
else:
    raise AssertionError
