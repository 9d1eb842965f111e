"""OpenVINO accepts a negative ε, except in BatchNormalization.

No error is raised, and the output is silently too large.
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


for call in (
    "LayerNormalization <epsilon = -0.75> (x, scale)",
    "RMSNormalization <epsilon = -0.75> (x, scale)",
    "GroupNormalization <epsilon = -0.75, num_groups = 1> (x, scale, bias)",
    "InstanceNormalization <epsilon = -0.75> (x, scale, bias)",
):
    inputs = "float[1, 1, 2] x, float[1] scale, float[1] bias"
    norm = compiled(f"norm ({inputs}) => (y) {{ y = {call} }}")
    got = norm([np.float32(each) for each in ([[[-1, 1]]], [1], [0])])[0].ravel()
    print(f"got {got}, wanted an error")
    assert np.allclose(got, [-2, 2])
