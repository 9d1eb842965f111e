"""timm's RmsNorm2d rounds each of its steps to 16 bits.

The squares, their mean, its sum with ε and the reciprocal root are all rounded before y is, so y
errs by more than its own rounding. RmsNorm2dFp32 is right.
"""

import torch
from timm.layers import RmsNorm2d, RmsNorm2dFp32

torch.manual_seed(0)
x = torch.randn(8, 4, 16, 16).bfloat16()
exact = RmsNorm2d(4).double()(x.double())
got, wanted = (
    (layer(4).bfloat16()(x) / exact - 1).abs().max().item() * 2**8
    for layer in (RmsNorm2d, RmsNorm2dFp32)
)
print(f"got errors of up to {got:.1f} roundings, wanted {wanted:.1f}")
assert got > 1.5 * wanted
