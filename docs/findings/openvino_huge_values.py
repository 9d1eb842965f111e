"""OpenVINO loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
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


for operator in ("LayerNormalization", "RMSNormalization"):
    norm = compiled(f"norm (float[2] x, float[2] scale) => (y) {{ y = {operator} (x, scale) }}")
    got = norm([np.float32([-1e20, 1e20]), np.float32([1, 1])])[0]
    print(f"got {got}, wanted [-1, 1]")
    assert not got.any()
