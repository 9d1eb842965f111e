"""The norm layers of Transformers lose values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import torch
from transformers.models.cohere.modeling_cohere import CohereLayerNorm
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated
from transformers.models.t5.modeling_t5 import T5LayerNorm

x = torch.tensor([-1e20, 1e20])
gate = torch.full_like(x, 1.2785)  # Its SiLU is 1.
for got in (
    *(layer(2)(x) for layer in (LlamaRMSNorm, GemmaRMSNorm, T5LayerNorm, CohereLayerNorm)),
    Mamba2RMSNormGated(2, group_size=2)(x, gate),
    Qwen3NextRMSNormGated(2)(x, gate),
):
    print(f"got {got.tolist()}, wanted [-1, 1]")
    assert not got.any()
