"""PyTorch's LayerNorm and GroupNorm save 16-bit statistics for the backward pass.

The forward pass is right, but the gradients use a mean that was rounded to x's dtype: 300 here, for
300.125. With a tiny deviation and ε, the saved inverse deviation overflows float16.
"""

import torch
import torch.nn.functional as F

x = torch.tensor([[300, 300.25]], dtype=torch.float16)
weight = torch.ones(2, dtype=torch.float16, requires_grad=True)
bias = torch.zeros(2, dtype=torch.float16)
outputs = [F.layer_norm(x, (2,), weight, bias), F.group_norm(x, 1, weight, bias)]
got = [torch.autograd.grad(y.sum(), weight)[0].tolist() for y in outputs]
print(f"got {got}, wanted dweight = [-1, 1] from both")
assert all(dweight[0] == 0 for dweight in got)

x = torch.tensor([[-1e-6, 0, 1e-6]], dtype=torch.float16, requires_grad=True)
dy = torch.tensor([[0.01, 0, 0]], dtype=torch.float16)
weight = torch.ones(3, dtype=torch.float16, requires_grad=True)
for norm, over in ((F.layer_norm, (3,)), (F.group_norm, 1)):
    got = torch.autograd.grad(norm(x, over, weight, eps=1e-12), (x, weight), dy)
    wanted = torch.autograd.grad(norm(x.float(), over, weight.float(), eps=1e-12), x, dy.float())[0]
    print(f"got dx = {got[0].tolist()} and dweight = {got[1].tolist()}, wanted {wanted.tolist()}")
    assert wanted.isfinite().all()
    assert not any(each.isfinite().all() for each in got)
