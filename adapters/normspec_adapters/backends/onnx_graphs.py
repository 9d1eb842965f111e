"""The five operators as ONNX models of one node, for any runtime that reads them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import require_running, trailing
from normspec_adapters.errors import Unsupported

OPSET = 23
Inputs = tuple[tuple[Any, int], ...]
"""The dtype and rank of each input."""


def onnx_type(dtype: Any) -> Any:
    return helper.np_dtype_to_tensor_dtype(dtype)


def inputs_of(op: str, arrays: tuple[Any, ...]) -> Inputs:
    """Describe these arrays, or decline them if ONNX does not allow them."""
    if any(each is None for each in arrays):
        raise Unsupported(f"{op} requires its parameters")
    x, weight = arrays[:2]
    if weight.dtype != x.dtype and op != "BatchNormalization":
        raise Unsupported(f"{op} gives y and its parameters one dtype")
    return tuple((each.dtype, each.ndim) for each in arrays)


def model_of(op: str, inputs: Inputs, outputs: int, unnamed: int = 0, **attributes: Any) -> Any:
    """A serialised model that takes `in0`, `in1` and so on, in any sizes."""
    given = [
        helper.make_tensor_value_info(f"in{i}", onnx_type(dtype), [None] * rank)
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
    return model.SerializeToString()


def _precision(x: Any) -> dict[str, int]:
    """The default is float32 whatever x is. LayerNormalization allows nothing wider."""
    return {"stash_type": onnx_type(x.dtype)} if x.dtype == "float64" else {}


def onnx_adapter(run: Callable[..., Any], **described: Any) -> Adapter:
    """The adapter of a runtime whose ``run(op, *arrays, outputs=1, **attributes)`` gives a list."""

    def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        arrays = (x, weight) if bias is None else (x, weight, bias)
        axis = -len(trailing(x, axes))
        return run("LayerNormalization", *arrays, axis=axis, epsilon=float(eps))[0]

    def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        attributes = {"axis": -len(trailing(x, axes)), "epsilon": float(eps), **_precision(x)}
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
        attributes = {"epsilon": float(eps), "momentum": float(momentum), "training_mode": 1}
        return tuple(run("BatchNormalization", *arrays, outputs=3, **attributes))

    def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
        attributes = {"num_groups": num_groups, "epsilon": float(eps), **_precision(x)}
        return run("GroupNormalization", x, weight, bias, **attributes)[0]

    def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
        return run("InstanceNormalization", x, weight, bias, epsilon=float(eps))[0]

    one, zero, ones = np.ones(1, "float32"), np.zeros(1, "float32"), np.ones(2, "float32")
    return Adapter(
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm],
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
        **described,
    )
