"""OpenVINO's BatchNormalization rounds ε to float16 when x is float16.

The default of 1e-5 loses some of its digits. A smaller one vanishes, and a constant channel then
gives NaN.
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


norm = compiled("""norm (float16[N, 1] x, float16[1] scale, float16[1] bias,
                         float16[1] mean, float16[1] var) => (y) {
    y = BatchNormalization <epsilon = 1e-8> (x, scale, bias, mean, var)
}""")
got = norm([np.float16(each) for each in ([[0]], [1], [0], [0], [0])])[0]
print(f"got {got}, wanted 0")
assert np.isnan(got).all()
