"""An empty batch shrinks OpenVINO's running statistics.

Its mean and variance are taken to be 0, and are blended in.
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


norm = compiled("""norm (float[N, 1] x, float[1] scale, float[1] bias,
                         float[1] mean, float[1] var) => (y, m, v) {
    y, m, v = BatchNormalization <training_mode = 1> (x, scale, bias, mean, var)
}""")
_, *got = norm([np.float32(each) for each in (np.ones((0, 1)), [1], [0], [1], [1])]).values()
print(f"got {np.ravel(got)}, wanted mean 1 and variance 1, as before")
assert np.allclose(got, 0.9)
