"""The gated RMSNorms of Transformers accept a negative ε.

No error is raised, and the output is silently too large.
"""

import torch
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

x = torch.tensor([-1.0, 1.0])
for layer in (Mamba2RMSNormGated(2, group_size=2, eps=-0.75), Qwen3NextRMSNormGated(2, eps=-0.75)):
    got = layer(x, torch.full_like(x, 1.2785))
    print(f"got {got.tolist()}, wanted an error")
    assert abs(got[1] - 2) < 0.01
