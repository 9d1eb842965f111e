"""ONNX Runtime's GroupNormalization gives NaN beside a large mean.

It runs the operator's function body, which computes E[x²] − E[x]². That cancels, and can be
negative.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (float[N, 1, L] x, float[1] scale, float[1] bias) => (float[] y) {
        y = GroupNormalization <num_groups = 1> (x, scale, bias)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
x = np.full((1, 1, 6), 100.1, "float32")
feed = {"x": x, "scale": np.float32([1]), "bias": np.float32([0])}
got = session.run(None, feed)[0].ravel()
print(f"got {got}, wanted zeros")
assert np.isnan(got).all()
