"""timm's RmsNorm2d gives zeros for a float16 pixel that holds a value of 256 or more.

It squares x in x's own dtype, and that overflows. So does the cube of 1/rms in its backward, once
the rms is below 0.025. RmsNorm2dFp32 is right.
"""

import torch
from timm.layers import RmsNorm2d, RmsNorm2dFp32

x = torch.tensor([-1, 256], dtype=torch.float16).reshape(1, 2, 1, 1)
got, wanted = (layer(2).half()(x).flatten() for layer in (RmsNorm2d, RmsNorm2dFp32))
print(f"got {got.tolist()}, wanted {wanted.tolist()}")
assert not got.any()

x = torch.tensor([0.01, 0.02], dtype=torch.float16).reshape(1, 2, 1, 1).requires_grad_()
got, wanted = (
    torch.autograd.grad(layer(2).half()(x).sum(), x)[0].flatten()
    for layer in (RmsNorm2d, RmsNorm2dFp32)
)
print(f"got a gradient of {got.tolist()}, wanted {wanted.tolist()}")
assert got.isinf().all()
