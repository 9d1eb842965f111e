"""ggml: its norm operators on the CPU, each followed by `mul` and `add` as in llama.cpp."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import ggml
import numpy as np

from normspec_adapters.adapter import Adapter
from normspec_adapters.errors import Unsupported
from normspec_adapters.limits import Limits

os.environ["GGML_NO_BACKTRACE"] = "1"  # Otherwise each failed assertion starts a debugger.


def _tensor(context: Any, array: Any) -> Any:
    sizes = (ctypes.c_int64 * array.ndim)(*reversed(array.shape))
    tensor = ggml.ggml_new_tensor(context, ggml.GGML_TYPE_F32, array.ndim, sizes)
    ctypes.memmove(tensor.contents.data, array.tobytes(), array.nbytes)
    return tensor


def _compute(build: Callable[..., Any], *arrays: Any) -> Any:
    """Call ``build(context, *tensors)``, for a result of the shape of the first array."""
    y = np.empty(arrays[0].shape, "float32")
    # Room for the inputs, three results and the graph.
    size = sum(each.nbytes for each in arrays if each is not None) + 3 * y.nbytes + 2**20
    context = ggml.ggml_init(ggml.ggml_init_params(mem_size=size, mem_buffer=None))
    try:
        tensors = (None if each is None else _tensor(context, each) for each in arrays)
        result, graph = build(context, *tensors), ggml.ggml_new_graph(context)
        ggml.ggml_build_forward_expand(graph, result)
        ggml.ggml_graph_compute_with_ctx(context, graph, 1)
        ctypes.memmove(y.ctypes.data, result.contents.data, y.nbytes)
    finally:
        ggml.ggml_free(context)
    return y


def _normalise(operator: Any, x: Any, weight: Any, bias: Any, *options: float) -> Any:
    def build(context: Any, x: Any, weight: Any, bias: Any) -> Any:
        y = operator(context, x, *options)
        y = y if weight is None else ggml.ggml_mul(context, y, weight)
        return y if bias is None else ggml.ggml_add(context, y, bias)

    return _compute(build, x, weight, bias)


def layer_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return _normalise(ggml.ggml_norm, x, weight, bias, eps)


def rms_norm(x: Any, weight: Any, *, eps: float) -> Any:
    return _normalise(ggml.ggml_rms_norm, x, weight, None, eps)


def rms_norm_backward(dy: Any, x: Any, weight: Any, *, eps: float) -> Any:
    if weight is not None:
        raise Unsupported("ggml_rms_norm_back takes no weight")
    # dy comes first, as in ggml's own autodiff. The comment in ggml.h has x first.
    return _compute(lambda *given: ggml.ggml_rms_norm_back(*given, eps), dy, x), None


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    if x.ndim != 4:
        raise Unsupported("x must be an NCHW image")
    weight, bias = (None if each is None else each.reshape(-1, 1, 1) for each in (weight, bias))
    return _normalise(ggml.ggml_group_norm, x, weight, bias, num_groups, eps)


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, rms_norm_backward, group_norm],
        arrays=arrays,
        versions={"ggml": ggml.ggml_version().decode(), "ggml-python": ggml.__version__},
        dtypes=["float32"],
        conventions={"parameter_shape": "broadcast"},
        limits=Limits(ranks=range(1, ggml.GGML_MAX_DIMS + 1), contiguous=True),
        note="ggml_norm, ggml_rms_norm, its backward and ggml_group_norm, on the CPU",
    )
