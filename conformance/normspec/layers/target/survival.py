"""Keeping a stock PyTorch layer from killing the process of whoever called `check`."""

from dataclasses import replace
from functools import wraps
from typing import Any

from normspec.layers.target.adapter import LayerAdapter
from normspec_adapters import Unsupported

_CALL = "the backward on a channels-last x that needs no gradient"
_WARNING = (
    f"Not judged: {_CALL}, in which PyTorch's GroupNorm kills the process. `normspec run` "
    "survives that, and judges it."
)


def without_fatal_calls(adapter: LayerAdapter) -> LayerAdapter:
    """The adapter, declining a call in which PyTorch 2.13 crashes, and 2.16 does not."""
    ((op, kernel),) = adapter.given.items()
    # A GroupNorm with a group for each channel is identified as InstanceNorm.
    is_group_norm = op == "group_norm" or (op == "instance_norm" and adapter.has_groups)
    if not (is_group_norm and adapter.parameters and adapter.arrays == "torch"):
        return adapter
    import torch

    if torch.__version__ >= "2.16":  # It compares as a version, not as text.
        return adapter

    @wraps(kernel.function)
    def careful(x: Any, *parameters: Any, **keywords: Any) -> Any:
        frozen = not x.requires_grad and any(p is not None and p.requires_grad for p in parameters)
        if frozen and x.ndim > 3 and x.stride(1) <= x.stride(-1):
            raise Unsupported(f"{_CALL} may kill the process")
        return kernel.function(x, *parameters, **keywords)

    return replace(adapter, functions={op: careful}, warnings=[*adapter.warnings, _WARNING])
