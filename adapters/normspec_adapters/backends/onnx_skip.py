"""ONNX Runtime: its own operators that add a residual first, on the CPU execution provider."""

from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.onnx_runtime import VERSIONS, run
from normspec_adapters.errors import Unsupported


def _skip(op: str, x: Any, residual: Any, *parameters: Any, eps: float) -> Any:
    if x.ndim not in (2, 3):
        raise Unsupported(f"{op} takes x of rank 2 or 3")
    if any(each is not None and each.dtype != x.dtype for each in (residual, *parameters)):
        raise Unsupported(f"{op} gives all its inputs one dtype")
    return run(f"com.microsoft.{op}", x, residual, *parameters, outputs=4, epsilon=float(eps))


def layer_norm(x: Any, weight: Any, bias: Any, *, eps: float, residual: Any) -> Any:
    # This bias is `beta`. The input that the operator calls `bias` is added to the sum.
    parameters = (weight,) if bias is None else (weight, bias)
    y, mean, rstd, total = _skip("SkipLayerNormalization", x, residual, *parameters, eps=eps)
    return {"y": y, "sum": total, "mean": mean, "rstd": rstd}


def rms_norm(x: Any, weight: Any, *, eps: float, residual: Any) -> Any:
    # The mean that it subtracts, and returns, is 0.
    y, _, rstd, total = _skip("SkipSimplifiedLayerNormalization", x, residual, weight, eps=eps)
    return {"y": y, "sum": total, "rstd": rstd}


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm],
        arrays=arrays,
        versions=VERSIONS,
        dtypes=["float16", "bfloat16", "float32"],
        note="SkipLayerNormalization and SkipSimplifiedLayerNormalization of com.microsoft",
    )
