"""Flash Linear Attention: `fla.modules.norm`, with a residual, a gate or a weight for each head."""

from typing import Any

from fla.modules.norm import fused_norm_gate, layernorm

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.triton_kernels import require_64_kb, triton_adapter, with_sum
from normspec_adapters.errors import Unsupported


def _norm(x: Any, weight: Any, bias: Any, eps: float, residual: Any, gate: Any, rms: bool) -> Any:
    require_64_kb(x.shape[-1], x, residual)
    per_head = any(each is not None and each.ndim == 2 for each in (weight, bias))
    options = {"eps": eps, "prenorm": residual is not None}
    if per_head and gate is not None:
        raise Unsupported("the gated kernel has one weight for all heads")
    if per_head:
        # Its GroupNorm takes the heads side by side in the last axis.
        flat = (None if each is None else each.flatten(-2) for each in (x, weight, bias, residual))
        result = layernorm.group_norm(*flat, is_rms_norm=rms, num_groups=x.shape[-2], **options)
        if residual is None:
            return result.view(x.shape)
        return with_sum(tuple(each.view(x.shape) for each in result))
    if gate is not None:
        gated = fused_norm_gate.rms_norm_gated if rms else fused_norm_gate.layer_norm_gated
        return with_sum(gated(x, gate, weight, bias, residual=residual, **options))
    plain = layernorm.rms_norm if rms else layernorm.layer_norm
    return with_sum(plain(x, weight, bias, residual, **options))


def layer_norm(
    x: Any, weight: Any, bias: Any, *, eps: float, residual: Any = None, gate: Any = None
) -> Any:
    return _norm(x, weight, bias, eps, residual, gate, rms=False)


def rms_norm(
    x: Any, weight: Any, *, eps: float, bias: Any = None, residual: Any = None, gate: Any = None
) -> Any:
    return _norm(x, weight, bias, eps, residual, gate, rms=True)


def group_norm(
    x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float, residual: Any = None
) -> Any:
    if x.ndim != 2:
        raise Unsupported("a group lies within the last axis, and spans no positions")
    require_64_kb(x.shape[-1] // max(num_groups, 1), x, residual)
    options = {"eps": eps, "prenorm": residual is not None, "num_groups": num_groups}
    return with_sum(layernorm.group_norm(x, weight, bias, residual, **options))


def adapter(name: str, arrays: str) -> Adapter:
    return triton_adapter(
        "fla-core",
        name=name,
        functions=[layer_norm, rms_norm, group_norm],
        arrays=arrays,
        conventions={"parameter_shape": "broadcast"},
        note="Flash Linear Attention's layernorm and fused_norm_gate",
    )
