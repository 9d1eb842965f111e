"""ONNX Runtime: a model of one standard operator, on the CPU execution provider."""

import os
from functools import lru_cache
from typing import Any

import numpy as np

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.onnx_graphs import (
    OPSET,
    Inputs,
    inputs_of,
    model_of,
    onnx_adapter,
    onnx_type,
)
from normspec_adapters.errors import Unsupported

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as errors

VERSIONS = {"onnxruntime": ort.__version__}


@lru_cache(maxsize=256)
def _session(op: str, inputs: Inputs, outputs: int, unnamed: int, **attributes: Any) -> Any:
    """A session for inputs of these dtypes and ranks, and of any sizes."""
    model = model_of(op, inputs, outputs, unnamed, **attributes)
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised as well as logged.
    options.enable_cpu_mem_arena = False  # Each cached session would keep its largest case.
    try:
        return ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    except errors.NotImplemented:
        dtypes = " with ".join(dict.fromkeys(str(dtype) for dtype, _ in inputs))
        raise Unsupported(f"there is no CPU kernel for {dtypes}") from None


def run(op: str, *arrays: Any, outputs: int = 1, unnamed: int = 0, **attributes: Any) -> Any:
    """The first outputs of one operator. A name such as ``com.microsoft.Op`` gives its domain.

    `unnamed` optional inputs follow the arrays, each marked as absent by an empty name.
    """
    session = _session(op, inputs_of(op, arrays), outputs, unnamed, **attributes)
    feed = {f"in{i}": each for i, each in enumerate(arrays)}
    is_bfloat16 = arrays[0].dtype == "bfloat16"
    return _run_bfloat16(session, feed) if is_bfloat16 else session.run(None, feed)


def _run_bfloat16(session: Any, feed: dict[str, Any]) -> Any:
    """`run` has no bfloat16, which is handed over by its address instead."""
    if not all(each.flags.c_contiguous for each in feed.values()):
        raise Unsupported("bfloat16 arrays must be contiguous")
    binding, outputs = session.io_binding(), session.get_outputs()
    narrow = {v.name: np.empty_like(feed["in0"]) for v in outputs if "bfloat16" in v.type}
    for name, each in (feed | narrow).items():
        bind = binding.bind_input if name in feed else binding.bind_output
        bind(name, "cpu", 0, onnx_type(each.dtype), each.shape, each.ctypes.data)
    wide = [v.name for v in outputs if v.name not in narrow]
    for name in wide:
        binding.bind_output(name)
    session.run_with_iobinding(binding)
    made = (each.numpy() for each in binding.get_outputs()[len(narrow) :])
    return [narrow[v.name] if v.name in narrow else next(made) for v in outputs]


def adapter(name: str, arrays: str) -> Adapter:
    return onnx_adapter(
        run,
        name=name,
        arrays=arrays,
        versions=VERSIONS,
        note=f"the operators of ONNX opset {OPSET} on the CPU, with stash_type set for float64; "
        "by default GroupNormalization computes that in float32",
    )
