"""OpenVINO rounds many of its bfloat16 results the wrong way.

It rounds up in magnitude only if the last bit that it keeps is odd, and otherwise truncates. That
rule is right only for ties. Results are biased towards zero, and err by up to twice as much as they
need. This was seen on a processor that has no bfloat16 instructions.
"""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # Otherwise importing OpenVINO sends a usage event.
import openvino as ov  # noqa: E402


def compiled(graph):
    model = onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 23]> {graph}')
    model = ov.Core().read_model(model.SerializeToString())
    return ov.compile_model(model, "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"})


GRAPH = "norm ({0}[N] x, {0}[N] scale) => (y) {{ y = LayerNormalization (x, scale) }}"
inputs = np.random.default_rng(0).normal(size=4096).astype("bfloat16"), np.ones(4096, "bfloat16")
exact = compiled(GRAPH.format("float"))([each.astype("float32") for each in inputs])[0]
# OpenVINO takes and gives bfloat16 as its bits, in an array of float16.
narrow = [ov.Tensor(each.view("float16"), [4096], ov.Type.bf16) for each in inputs]
got = compiled(GRAPH.format("bfloat16"))(narrow)[0].view("bfloat16")
share = np.mean(got != exact.astype("bfloat16"))
print(f"got {share:.0%} of values that are not the nearest, wanted none")
assert share > 0.1
bits = exact.view("uint32")
assert (got.view("uint16") == (bits + (bits >> 1 & 0x8000)) >> 16).all()
