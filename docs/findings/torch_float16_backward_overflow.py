"""The backward of PyTorch's BatchNorm overflows on strided float16 input.

When x and dy differ in layout, its intermediate values are held in x's dtype. With a small
deviation and a small ε they overflow, although dx fits float16.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[[-1e-4] * 2, [0] * 2, [1e-4] * 2]], dtype=torch.float16, requires_grad=True).mT
dy = torch.tensor([[[-30, 1, 30]] * 2], dtype=torch.float16)
outputs = [F.batch_norm(each, None, None, training=True, eps=1e-9) for each in (x, x.contiguous())]
got, wanted = (torch.autograd.grad(y, x, dy)[0][0, 0] for y in outputs)
print(f"got {got}, wanted {wanted}")
assert wanted.isfinite().all()
assert not got.isfinite().any()
