"""On CUDA, PyTorch's float16 InstanceNorm is less accurate for very many examples.

Each example here is the same, and so should y be, whatever their number.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
torch.manual_seed(0)
tile, weight, bias = torch.randn(7, 6, 1031) * 4 + 3, torch.rand(6) + 0.5, torch.randn(6)
tile, weight, bias = tile.half(), weight.half(), bias.half()
want = F.instance_norm(tile.double(), weight=weight.double(), bias=bias.double()).half()
few, many = (
    (F.instance_norm(tile.repeat(n, 1, 1), weight=weight, bias=bias)[-7:] != want).float().mean()
    for n in (1, 49595)
)
print(f"got {many:.1%} of y not the nearest float16, and {few:.1%} for seven examples")
assert many > 0.05 > few
