"""PyTorch's BatchNorm in inference is less accurate on strided 16-bit input.

For an x that is not dense, the inverse deviation is computed in x's dtype, so the same values give
another result than their contiguous copy.
"""

import torch
import torch.nn.functional as F

x = torch.full((1, 1, 4), 3, dtype=torch.float16)[..., ::2]
mean, var = torch.tensor([[0], [105]], dtype=torch.float16)
wanted = 3 / (105 + 1e-5) ** 0.5
got = F.batch_norm(x, mean, var)[0, 0, 0].item()
assert abs(F.batch_norm(x.contiguous(), mean, var)[0, 0, 0].item() / wanted - 1) < 2**-11
print(f"got {got}, wanted {wanted}")
assert abs(got / wanted - 1) > 2**-10
