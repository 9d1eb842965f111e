"""On CUDA, PyTorch's 16-bit GroupNorm stores its mean and inverse deviation in 16 bits.

So y and dx are out at a large mean, and 1/√ε overflows float16 for a small ε.
"""

import torch
import torch.nn.functional as F

torch.set_default_device("cuda")
for dtype, values in ((torch.float16, [1024.0, 1025]), (torch.bfloat16, [128.0, 129])):
    got = F.group_norm(torch.tensor([values], dtype=dtype), 1)
    print(f"{dtype}: got {got.tolist()}, wanted [[-1, 1]]")
    assert abs(got[0, 0] + 1) > 0.5
got = F.group_norm(torch.zeros(1, 2, dtype=torch.float16), 1, eps=1e-12)
print(f"ε = 1e-12: got {got.tolist()}, wanted zeros")
assert got.isnan().all()
