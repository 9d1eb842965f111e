"""OpenVINO: ONNX models of one standard operator, on its CPU device."""

import sys
from functools import lru_cache
from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.onnx_graphs import OPSET, Inputs, inputs_of, model_of, onnx_adapter
from normspec_adapters.errors import Unsupported

# Importing OpenVINO sends a usage event, unless this optional package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

_CORE = ov.Core()


@lru_cache(maxsize=256)
def _compiled(op: str, inputs: Inputs, outputs: int, **attributes: Any) -> Any:
    model = _CORE.read_model(model_of(op, inputs, outputs, **attributes))
    settings = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1}
    return _CORE.compile_model(model, "CPU", settings)


def run(op: str, *arrays: Any, outputs: int = 1, **attributes: Any) -> Any:
    inputs = inputs_of(op, arrays)
    if len({dtype for dtype, _ in inputs}) > 1:
        raise Unsupported("OpenVINO's BatchNormInference gives all its inputs one dtype")
    compiled = _compiled(op, inputs, outputs, **attributes)
    # OpenVINO gives and takes bfloat16 as its bits, in an array of float16.
    given = [
        ov.Tensor(each.copy().view("float16"), each.shape, ov.Type.bf16)
        if each.dtype == "bfloat16"
        else each
        for each in arrays
    ]
    results = compiled.create_infer_request().infer(given)
    return [
        each.view("bfloat16") if port.element_type == ov.Type.bf16 else each
        for port, each in results.items()
    ]


def adapter(name: str, arrays: str) -> Adapter:
    return onnx_adapter(
        run,
        name=name,
        arrays=arrays,
        versions={"openvino": ov.__version__.partition("-")[0]},
        dtypes=["float16", "bfloat16", "float32"],
        note=f"the operators of ONNX opset {OPSET} on the CPU, in ACCURACY mode; by default it "
        "computes in bfloat16 on processors that have that, and it has no float64 arithmetic",
    )
