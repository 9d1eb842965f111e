"""OpenVINO cannot compile GroupNormalization for x of shape (N, C) if N is dynamic.

The same model compiles, and is right, when its shape is static.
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


GRAPH = """norm (float[%s, 2] x, float[2] scale, float[2] bias) => (y) {
    y = GroupNormalization <num_groups = 1> (x, scale, bias)
}"""
wanted = compiled(GRAPH % 1)([np.float32(each) for each in ([[1, 3]], [1, 1], [0, 0])])[0]
try:
    compiled(GRAPH % "N")
except RuntimeError as error:
    (line,) = (line for line in str(error).splitlines() if "Unsupported operation" in line)
    print(f"got {line!r}, wanted {wanted}")
else:
    raise AssertionError
