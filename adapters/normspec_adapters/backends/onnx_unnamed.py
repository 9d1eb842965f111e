"""ONNX Runtime: LayerNormalization with the other spelling of an absent bias, an empty name."""

from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.onnx_graphs import OPSET
from normspec_adapters.backends.onnx_runtime import VERSIONS, run
from normspec_adapters.backends.translation import trailing


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    arrays, axis = (x, weight) if bias is None else (x, weight, bias), -len(trailing(x, axes))
    unnamed = 3 - len(arrays)
    return run("LayerNormalization", *arrays, unnamed=unnamed, axis=axis, epsilon=float(eps))[0]


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm],
        arrays=arrays,
        versions=VERSIONS,
        note=f"LayerNormalization of ONNX opset {OPSET}, with an absent bias as an empty name",
    )
