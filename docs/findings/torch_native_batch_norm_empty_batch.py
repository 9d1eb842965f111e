"""PyTorch's native BatchNorm raises on an empty batch in training.

`F.batch_norm` answers that call itself, and does not pass it on.
"""

import torch

try:
    torch.native_batch_norm(torch.ones(0, 1), None, None, None, None, True, 0.1, 1e-5)
except RuntimeError as error:
    print(f"got {error!r}, wanted an empty y")
else:
    raise AssertionError
