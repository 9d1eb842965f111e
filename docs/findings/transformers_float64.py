"""The gated RMSNorms of Transformers compute float64 in float32.

They cast x and the gate to float32, whatever their dtype, and widen only the result.
"""

import torch
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

x = torch.tensor([1, 1 + 1e-9], dtype=torch.float64)
for layer in (Mamba2RMSNormGated(2, group_size=2), Qwen3NextRMSNormGated(2)):
    got = layer.double()(x, torch.ones_like(x))
    print(f"got {got.tolist()}, wanted values that differ by a part in 1e9")
    assert got[0] == got[1]
