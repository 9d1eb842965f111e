"""ONNX Runtime: LayerNormalization, with the statistics that it saves for a backward."""

from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.onnx_graphs import OPSET
from normspec_adapters.backends.onnx_runtime import VERSIONS, run
from normspec_adapters.backends.translation import trailing


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    arrays = (x, weight) if bias is None else (x, weight, bias)
    # `stash_type` is the statistics' dtype. Its default, float32, is the widest that ONNX allows.
    axis = -len(trailing(x, axes))
    y, mean, rstd = run("LayerNormalization", *arrays, outputs=3, axis=axis, epsilon=float(eps))
    return {"y": y, "mean": mean, "rstd": rstd}


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm],
        arrays=arrays,
        versions=VERSIONS,
        conventions={"parameter_shape": "broadcast"},
        note=f"LayerNormalization of ONNX opset {OPSET}, with Mean and InvStdDev",
    )
