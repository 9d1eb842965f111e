"""On a CPU, PyTorch saves the mean and rstd of 16-bit x in 16 bits.

It does so unless the parameters are float32. Here the mean, 300.125, becomes 300, and an rstd of
a million overflows. The backward then works from those.
"""

import torch

x = torch.tensor([[300, 300.25], [0, 0]], dtype=torch.float16)
for _, mean, rstd in (
    torch.native_layer_norm(x, (2,), None, None, 1e-12),
    torch.native_group_norm(x, None, None, 2, 2, 1, 1, 1e-12),
    torch.native_batch_norm(x.T, None, None, None, None, True, 0.1, 1e-12),
):
    got = mean.flatten()[0].item(), rstd.flatten()[1].item()
    print(f"got {got}, wanted (300.125, 1e6)")
    assert got == (300, float("inf"))
