"""Transformers: the norm layers of four models, each called through its own class."""

from collections.abc import Mapping
from typing import Any

import transformers

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.backends.torch_layers import call, required
from normspec_adapters.errors import Unsupported


def _adapter(
    name: str, arrays: str, layer: type, function: Function, conventions: Mapping[str, str]
) -> Adapter:
    return Adapter(
        name=name,
        functions=[function],
        arrays=arrays,
        versions={"transformers": transformers.__version__},
        conventions=conventions,
        defaults={function.__name__: lambda x: layer(2)(x)},
        note=layer.__name__,
    )


def _rms_norm(layer: type) -> Function:
    def rms_norm(x: Any, weight: Any, *, eps: float) -> Any:
        return call(layer(x.shape[-1], eps=eps), x, weight=required(weight))

    return rms_norm


def llama(name: str, arrays: str) -> Adapter:
    from transformers.models.llama.modeling_llama import LlamaRMSNorm

    conventions = {"rounding": "before-weight", "output_dtype": "promoted"}
    return _adapter(name, arrays, LlamaRMSNorm, _rms_norm(LlamaRMSNorm), conventions)


def gemma(name: str, arrays: str) -> Adapter:
    from transformers.models.gemma.modeling_gemma import GemmaRMSNorm

    conventions = {"weight": "one-plus", "rounding": "once"}
    return _adapter(name, arrays, GemmaRMSNorm, _rms_norm(GemmaRMSNorm), conventions)


def t5(name: str, arrays: str) -> Adapter:
    from transformers.models.t5.modeling_t5 import T5LayerNorm

    # It has no one order of rounding: it rounds before the weight only if that has 16 bits.
    conventions = {"output_dtype": "promoted"}
    return _adapter(name, arrays, T5LayerNorm, _rms_norm(T5LayerNorm), conventions)


def cohere(name: str, arrays: str) -> Adapter:
    from transformers.models.cohere.modeling_cohere import CohereLayerNorm

    def layer_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
        if bias is not None:
            raise Unsupported("the layer has no bias")
        return call(CohereLayerNorm(required(weight).shape, eps=eps), x, weight=weight)

    # Its docstring gives a tuple of sizes as the way to have a weight for each head.
    conventions = {"rounding": "once", "parameter_shape": "broadcast"}
    return _adapter(name, arrays, CohereLayerNorm, layer_norm, conventions)
