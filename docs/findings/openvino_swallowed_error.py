"""On one thread, OpenVINO's GroupNormalization returns nothing when num_groups is invalid.

With more threads it raises. With one, the error is lost, and y is empty or that of the last call.
"""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # Otherwise importing OpenVINO sends a usage event.
import openvino as ov  # noqa: E402

model = onnx.parser.parse_model("""<ir_version: 11, opset_import: ["": 23]>
    norm (float[N, C, L] x, float[C] scale, float[C] bias) => (y) {
        y = GroupNormalization <num_groups = 3> (x, scale, bias)
    }""")
model = ov.Core().read_model(model.SerializeToString())
norm = ov.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1})
got = norm([np.ones(shape, "float32") for shape in ((2, 4, 8), 4, 4)])[0]
print(f"got an array of shape {got.shape} for 4 channels in 3 groups, wanted an error")
assert got.size == 0
