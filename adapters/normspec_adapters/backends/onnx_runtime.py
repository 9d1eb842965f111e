"""ONNX Runtime: a model of one standard operator, on the CPU execution provider."""

import os
from functools import lru_cache
from typing import Any

import numpy as np
from onnx import helper

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import require_running, trailing
from normspec_adapters.errors import Unsupported

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as errors

OPSET = 23
VERSIONS = {"onnxruntime": ort.__version__}


@lru_cache(maxsize=256)
def _session(
    op: str, inputs: tuple[tuple[Any, int], ...], outputs: int, unnamed: int, **attributes: Any
) -> Any:
    """A session for inputs of these dtypes and ranks, and of any sizes."""
    given = [
        helper.make_tensor_value_info(f"in{i}", _onnx_type(dtype), [None] * rank)
        for i, (dtype, rank) in enumerate(inputs)
    ]
    results = [helper.make_empty_tensor_value_info(f"out{i}") for i in range(outputs)]
    domain, _, name = op.rpartition(".")
    names = [v.name for v in given] + [""] * unnamed
    node = helper.make_node(name, names, [v.name for v in results], domain=domain, **attributes)
    model = helper.make_model_gen_version(
        helper.make_graph([node], name, given, results),
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    if domain:
        model.opset_import.append(helper.make_opsetid(domain, 1))
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised as well as logged.
    options.enable_cpu_mem_arena = False  # Each cached session would keep its largest case.
    try:
        return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except errors.NotImplemented:
        dtypes = " with ".join(dict.fromkeys(str(dtype) for dtype, _ in inputs))
        raise Unsupported(f"there is no CPU kernel for {dtypes}") from None


def _onnx_type(dtype: Any) -> Any:
    return helper.np_dtype_to_tensor_dtype(dtype)


def run(op: str, *arrays: Any, outputs: int = 1, unnamed: int = 0, **attributes: Any) -> Any:
    """The first outputs of one operator. A name such as ``com.microsoft.Op`` gives its domain.

    `unnamed` optional inputs follow the arrays, each marked as absent by an empty name.
    """
    if any(each is None for each in arrays):
        raise Unsupported(f"{op} requires its parameters")
    x, weight = arrays[:2]
    if weight.dtype != x.dtype and op != "BatchNormalization":
        raise Unsupported(f"{op} gives y and its parameters one dtype")
    inputs = tuple((each.dtype, each.ndim) for each in arrays)
    session = _session(op, inputs, outputs, unnamed, **attributes)
    feed = {f"in{i}": each for i, each in enumerate(arrays)}
    return _run_bfloat16(session, feed) if x.dtype == "bfloat16" else session.run(None, feed)


def _run_bfloat16(session: Any, feed: dict[str, Any]) -> Any:
    """`run` has no bfloat16, which is handed over by its address instead."""
    if not all(each.flags.c_contiguous for each in feed.values()):
        raise Unsupported("bfloat16 arrays must be contiguous")
    binding, outputs = session.io_binding(), session.get_outputs()
    narrow = {v.name: np.empty_like(feed["in0"]) for v in outputs if "bfloat16" in v.type}
    for name, each in (feed | narrow).items():
        bind = binding.bind_input if name in feed else binding.bind_output
        bind(name, "cpu", 0, _onnx_type(each.dtype), each.shape, each.ctypes.data)
    wide = [v.name for v in outputs if v.name not in narrow]
    for name in wide:
        binding.bind_output(name)
    session.run_with_iobinding(binding)
    made = (each.numpy() for each in binding.get_outputs()[len(narrow) :])
    return [narrow[v.name] if v.name in narrow else next(made) for v in outputs]


def _precision(x: Any) -> dict[str, int]:
    """The default is float32 whatever x is. LayerNormalization allows nothing wider."""
    return {"stash_type": _onnx_type(x.dtype)} if x.dtype == "float64" else {}


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    arrays = (x, weight) if bias is None else (x, weight, bias)
    return run("LayerNormalization", *arrays, axis=-len(trailing(x, axes)), epsilon=float(eps))[0]


def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    attributes: dict[str, Any] = {
        "axis": -len(trailing(x, axes)),
        "epsilon": float(eps),
        **_precision(x),
    }
    return run("RMSNormalization", x, weight, **attributes)[0]


def batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    var: Any,
    *,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    require_running(mean)
    arrays = (x, weight, bias, mean, var)
    if not training:
        return *run("BatchNormalization", *arrays, epsilon=float(eps)), mean, var
    attributes: dict[str, Any] = {
        "epsilon": float(eps),
        "momentum": float(momentum),
        "training_mode": 1,
    }
    return tuple(run("BatchNormalization", *arrays, outputs=3, **attributes))


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    attributes: dict[str, Any] = {"num_groups": num_groups, "epsilon": float(eps), **_precision(x)}
    return run("GroupNormalization", x, weight, bias, **attributes)[0]


def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return run("InstanceNormalization", x, weight, bias, epsilon=float(eps))[0]


def adapter(name: str, arrays: str) -> Adapter:
    one, zero, ones = np.ones(1, "float32"), np.zeros(1, "float32"), np.ones(2, "float32")
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm],
        arrays=arrays,
        versions=VERSIONS,
        conventions={"momentum": "old", "running_var": "biased"},
        defaults={
            "layer_norm": lambda x: run("LayerNormalization", x, ones)[0],
            "rms_norm": lambda x: run("RMSNormalization", x, ones)[0],
            "batch_norm": lambda x: run(
                "BatchNormalization",
                x,
                one,
                zero,
                zero.copy(),
                one.copy(),
                outputs=3,
                training_mode=1,
            )[0],
            "group_norm": lambda x: run("GroupNormalization", x, one, zero, num_groups=1)[0],
            "instance_norm": lambda x: run("InstanceNormalization", x, one, zero)[0],
        },
        note=f"the operators of ONNX opset {OPSET} on the CPU, with stash_type set for float64; "
        "by default GroupNormalization computes that in float32",
    )
