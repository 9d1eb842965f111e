"""OpenVINO does not give zeros for a constant group.

The mean is rounded, and what is left of x after it is divided by little more than √ε.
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


norm = compiled("""norm (float[N, 3] x, float[3] scale) => (y) {
    y = LayerNormalization (x, scale)
}""")
x = np.linspace([1000] * 3, 2000, 100, dtype="float32")
got = abs(norm([x, np.ones(3, "float32")])[0]).max()
print(f"got up to {got}, wanted zeros")
assert got > 0.01
