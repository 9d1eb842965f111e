"""The gated RMSNorms of Transformers lose values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import torch
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

x = torch.tensor([-1e20, 1e20])
for layer in (Mamba2RMSNormGated(2, group_size=2), Qwen3NextRMSNormGated(2)):
    got = layer(x, torch.full_like(x, 1.2785))
    print(f"got {got.tolist()}, wanted [-1, 1]")
    assert not got.any()
