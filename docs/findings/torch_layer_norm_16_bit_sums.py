"""PyTorch's LayerNorm sums its parameters' gradients in 16 bits.

Each thread adds its rows into an array of x's dtype, even if the parameters are float32, and in
bfloat16 a sum of ones stops growing at 256.
"""

import torch
import torch.nn.functional as F

rows = 512 * torch.get_num_threads()
x = torch.zeros(rows, 1, dtype=torch.bfloat16)
for dtype in (torch.bfloat16, torch.float32):
    bias = torch.zeros(1, dtype=dtype, requires_grad=True)
    F.layer_norm(x, (1,), torch.ones_like(bias), bias).sum().backward()
    got = bias.grad.item()
    print(f"got {got}, wanted dbias = {rows}")
    assert got < 0.6 * rows
