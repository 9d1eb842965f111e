"""PyTorch's native BatchNorm accepts a negative ε.

Only `F.batch_norm` checks it.
"""

import torch

x = torch.tensor([[-1.0], [1.0]])
got = torch.native_batch_norm(x, None, None, None, None, True, 0.1, -0.75)[0].flatten().tolist()
print(f"got {got}, wanted an error")
assert got == [-2, 2]
