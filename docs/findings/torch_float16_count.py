"""PyTorch's float16 BatchNorm and InstanceNorm lose a term of dx in large groups.

If dy is not contiguous, the term through the variance vanishes from 65,520 values a group, which is
the first count that float16 rounds to infinity. One 256 × 256 image has more.
"""

import torch
import torch.nn.functional as F


def batch_norm(x):
    return F.batch_norm(x, None, None, training=True)


for norm in (batch_norm, F.instance_norm):
    for width in (65_504, 65_520):
        x = torch.tensor([-1.0, 1.0]).repeat(1, 1, width // 2).half().requires_grad_()
        # A dy along x asks only to scale it, which normalising undoes.
        dy = torch.stack([x.detach() / 64] * 2, -1)[..., 0]
        got = torch.autograd.grad(norm(x), x, dy)[0][0, 0, :2]
        print(f"{norm.__name__} of {width} values: got {got.tolist()}, wanted [0, 0]")
        assert (got.abs().max() > 0.01) == (width == 65_520)
