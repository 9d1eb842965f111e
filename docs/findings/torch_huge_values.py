"""PyTorch loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import torch
import torch.nn.functional as F

for norm in (F.layer_norm, F.rms_norm):
    got = norm(torch.tensor([-2e19, 2e19]), (2,))
    print(f"got {got}, wanted [-1, 1]")
    assert not abs(got[1] - 1) < 0.5
