"""ONNX Runtime does not return exactly the bias for a constant group.

BatchNormalization and InstanceNormalization compute x · scale + shift, and the two large terms do
not cancel exactly.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (float[N, 1] x, float[1] scale, float[1] bias, float[1] mean, float[1] var)
        => (float[] y, float[] m, float[] v) {
        y, m, v = BatchNormalization <training_mode = 1> (x, scale, bias, mean, var)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
values = {"x": [[1000.1], [1000.1]], "scale": [1], "bias": [0.1], "mean": [0], "var": [1]}
feed = {name: np.float32(value) for name, value in values.items()}
got = session.run(None, feed)[0][0, 0]
print(f"got {got}, wanted 0.1")
assert abs(got - 0.1) > 1e-3
