"""The norm layers of Transformers compute float64 in float32.

They cast x to float32 for their statistics, whatever its dtype. That widens 16 bits, and silently
narrows float64.
"""

import torch
from transformers.models.cohere.modeling_cohere import CohereLayerNorm
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated
from transformers.models.t5.modeling_t5 import T5LayerNorm

x = torch.tensor([-0.1, 0.1], dtype=torch.float64)
want = 0.1 / (0.1**2 + 0.01) ** 0.5
for layer in (LlamaRMSNorm, GemmaRMSNorm, T5LayerNorm, CohereLayerNorm):
    got = layer(2, eps=0.01).double()(x)[1].item()
    print(f"got {got}, wanted {want}")
    assert 1e-9 < abs(got - want) < 1e-6

x = torch.tensor([1, 1 + 1e-9], dtype=torch.float64)
for layer in (Mamba2RMSNormGated(2, group_size=2), Qwen3NextRMSNormGated(2)):
    got = layer.double()(x, torch.ones_like(x))
    print(f"got {got.tolist()}, wanted values that differ by a part in 1e9")
    assert got[0] == got[1]
