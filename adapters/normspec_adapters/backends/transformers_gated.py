"""Transformers: the gated RMSNorm layers of two models, each called through its own class."""

from collections.abc import Mapping
from typing import Any

import transformers

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.backends.torch_layers import call, required


def _adapter(
    name: str, arrays: str, layer: type, rms_norm: Function, conventions: Mapping[str, str]
) -> Adapter:
    return Adapter(
        name=name,
        functions=[rms_norm],
        arrays=arrays,
        versions={"transformers": transformers.__version__},
        # Both compute `self.weight * hidden_states.to(input_dtype)`.
        conventions={"rounding": "before-weight", **conventions},
        note=layer.__name__,
    )


def mamba2(name: str, arrays: str) -> Adapter:
    from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated

    def rms_norm(x: Any, weight: Any, *, eps: float, gate: Any = None) -> Any:
        # The layer takes its heads side by side in one axis, and calls each a group.
        first = -required(weight).ndim
        layer = Mamba2RMSNormGated(weight.numel(), group_size=x.shape[-1], eps=eps)
        inputs = x.flatten(first), None if gate is None else gate.flatten(first)
        return call(layer, *inputs, weight=weight.flatten()).reshape(x.shape)

    conventions = {"gate": "before", "output_dtype": "promoted", "parameter_shape": "broadcast"}
    return _adapter(name, arrays, Mamba2RMSNormGated, rms_norm, conventions)


def qwen3_next(name: str, arrays: str) -> Adapter:
    from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

    def rms_norm(x: Any, weight: Any, *, eps: float, gate: Any) -> Any:
        layer = Qwen3NextRMSNormGated(x.shape[-1], eps=eps)
        return call(layer, x, gate, weight=required(weight))

    return _adapter(name, arrays, Qwen3NextRMSNormGated, rms_norm, {"gate": "after"})
