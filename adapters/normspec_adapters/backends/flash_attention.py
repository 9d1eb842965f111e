"""FlashAttention: its Triton layer norm, with a residual, a chosen dtype and a buffer."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import torch

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.triton_kernels import require_64_kb, triton_adapter, with_sum
from normspec_adapters.errors import Unsupported
from normspec_adapters.limits import Limits

_EXTENSION = "flash_attn_2_cuda"


def _kernels() -> ModuleType:
    """The package imports its CUDA extension, which the norms do not use and few builds have."""
    try:
        import_module(_EXTENSION)
    except ImportError:
        sys.modules[_EXTENSION] = ModuleType(_EXTENSION)
    return import_module("flash_attn.ops.triton.layer_norm")


def _norm(
    function: Any, x: Any, *parameters: Any, residual: Any, out_dtype: Any, **rest: Any
) -> Any:
    require_64_kb(x.shape[-1], x, residual)
    if out_dtype not in (None, "float16", "bfloat16", "float32"):
        raise Unsupported("the kernel computes in float32, and has no scale for 8 bits")
    if rest["out"] is not None and rest["out"].stride(-1) != 1:
        raise Unsupported("the last axis of `out` must be contiguous")
    rest |= {"prenorm": residual is not None, "out_dtype": out_dtype and getattr(torch, out_dtype)}
    return with_sum(function(x, *parameters, residual, **rest))


def adapter(name: str, arrays: str) -> Adapter:
    kernels = _kernels()

    def layer_norm(
        x: Any,
        weight: Any,
        bias: Any,
        *,
        eps: float,
        residual: Any = None,
        out_dtype: str | None = None,
        out: Any = None,
    ) -> Any:
        options = {"eps": eps, "residual": residual, "out_dtype": out_dtype, "out": out}
        return _norm(kernels.layer_norm_fn, x, weight, bias, **options)

    def rms_norm(
        x: Any,
        weight: Any,
        *,
        eps: float,
        bias: Any = None,
        residual: Any = None,
        out_dtype: str | None = None,
        out: Any = None,
    ) -> Any:
        options = {"eps": eps, "residual": residual, "out_dtype": out_dtype, "out": out}
        return _norm(kernels.rms_norm_fn, x, weight, bias, **options)

    return triton_adapter(
        "flash-attn",
        name=name,
        functions=[layer_norm, rms_norm],
        arrays=arrays,
        limits=Limits(weight=True),
        note="FlashAttention's layer_norm_fn and rms_norm_fn",
    )
