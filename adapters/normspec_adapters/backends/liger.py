"""Liger Kernel: its Triton kernels with their default settings, as its layers call them."""

from typing import Any

from liger_kernel.ops.fused_add_rms_norm import LigerFusedAddRMSNormFunction
from liger_kernel.ops.group_norm import LigerGroupNormFunction
from liger_kernel.ops.layer_norm import LigerLayerNormFunction
from liger_kernel.ops.rms_norm import LigerRMSNormFunction

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.triton_kernels import triton_adapter, with_sum
from normspec_adapters.errors import Unsupported
from normspec_adapters.limits import Limits


def _require(*parameters: Any) -> None:
    if any(each is None for each in parameters):
        raise Unsupported("the kernel always takes its parameters")


def layer_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    _require(weight, bias)
    return LigerLayerNormFunction.apply(x, weight, bias, eps)


def rms_norm(x: Any, weight: Any, *, eps: float, residual: Any = None) -> Any:
    if residual is None:
        return LigerRMSNormFunction.apply(x, weight, eps)
    _require(weight)
    if residual.dtype != x.dtype:
        raise Unsupported("the sum always has x's dtype")
    return with_sum(LigerFusedAddRMSNormFunction.apply(x, residual, weight, eps))


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    _require(weight, bias)
    # LigerGroupNorm asserts both, and the kernel relies on it.
    if x.ndim < 3 or num_groups < 1 or x.shape[1] % num_groups:
        raise Unsupported("the layer takes a rank of 3 or more, and groups of equal size")
    return LigerGroupNormFunction.apply(x, weight, bias, x.shape[1], num_groups, eps)


def adapter(name: str, arrays: str) -> Adapter:
    return triton_adapter(
        "liger-kernel",
        name=name,
        functions=[layer_norm, rms_norm, group_norm],
        arrays=arrays,
        conventions={"overwrites": "dy"},  # RMSNorm's `in_place` is on by default.
        limits=Limits(max_width=65536),
        note="Liger Kernel's LayerNorm, RMSNorm, FusedAddRMSNorm and GroupNorm",
    )
