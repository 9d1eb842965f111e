"""ONNX Runtime's GroupNormalization raises on an empty batch.

Its function body reshapes x with a size of −1, which cannot be inferred from no elements.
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
x = np.ones((0, 1, 2), "float32")
feed = {"x": x, "scale": np.float32([1]), "bias": np.float32([0])}
try:
    got = session.run(None, feed)
except Exception as error:
    got = error
print(f"got {got}, wanted an empty array")
assert "Reshape" in str(got)
