"""On CUDA, PyTorch's float16 BatchNorm is out at a large mean if x is not contiguous.

The same values in a contiguous x come out right.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
x = torch.tensor([[1024.0], [0], [1025], [0]], dtype=torch.float16)[::2]
one, zero = torch.ones(1, dtype=x.dtype), torch.zeros(1, dtype=x.dtype)
got, want = (
    F.batch_norm(each, zero.clone(), one.clone(), one, zero, training=True).flatten()
    for each in (x, x.contiguous())
)
print(f"got {got.tolist()}, wanted {want.tolist()}")
assert (got - want).abs().max() > 0.3
