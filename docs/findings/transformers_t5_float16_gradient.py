"""The float16 gradient of T5LayerNorm overflows when x is small.

x is used twice, and only one use casts it to float32. So the gradient has two parts, and each is
rounded to float16 before they are added. They overflow, although their sum fits. LlamaRMSNorm
casts x once, and is right.
"""

import torch
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm

x = torch.tensor([0, 1e-3], dtype=torch.float16, requires_grad=True)
dy = torch.tensor([0, 100], dtype=torch.float16)
(got,) = torch.autograd.grad(T5LayerNorm(2).half()(x), x, dy)
(wanted,) = torch.autograd.grad(LlamaRMSNorm(2).half()(x), x, dy)
print(f"got {got.tolist()}, wanted {wanted.tolist()}")
assert wanted.isfinite().all()
assert got[1].isinf()
