"""The norm layers of Transformers accept a negative ε.

No error is raised, and the output is silently too large.
"""

import torch
from transformers.models.cohere.modeling_cohere import CohereLayerNorm
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated
from transformers.models.t5.modeling_t5 import T5LayerNorm

x, eps = torch.tensor([-1.0, 1.0]), -0.75
gate = torch.full_like(x, 1.2785)  # Its SiLU is 1.
for got in (
    *(layer(2, eps)(x) for layer in (LlamaRMSNorm, GemmaRMSNorm, T5LayerNorm, CohereLayerNorm)),
    Mamba2RMSNormGated(2, group_size=2, eps=eps)(x, gate),
    Qwen3NextRMSNormGated(2, eps=eps)(x, gate),
):
    print(f"got {got.tolist()}, wanted an error")
    assert abs(got[1] - 2) < 0.01
