"""CohereLayerNorm does not give zeros for a constant row.

The mean is rounded, and what is left of x after it is divided by little more than √ε.
"""

import torch
from transformers.models.cohere.modeling_cohere import CohereLayerNorm

x = torch.linspace(1000, 2000, 100)[:, None].repeat(1, 6)
got = CohereLayerNorm(6)(x).abs().max().item()
print(f"got up to {got}, wanted zeros")
assert got > 0.01
