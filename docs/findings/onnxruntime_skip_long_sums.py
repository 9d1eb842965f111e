"""The error of ONNX Runtime's SkipSimplifiedLayerNormalization grows in step with the group.

The mean square of many equal values drifts, as it does when they are added one after another.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23, "com.microsoft": 1]>
    norm (float[1, N] x, float[1, N] skip, float[N] gamma) => (float[] y) {
        y = com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 0.0> (x, skip, gamma)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
x = np.full((1, 100_000), 0.1, "float32")
got = session.run(None, {"x": x, "skip": 0 * x, "gamma": np.ones_like(x[0])})[0][0, 0]
print(f"got {got}, wanted 1")
assert abs(got - 1) > 1e-4
