"""ONNX Runtime accepts a negative ε.

No error is raised, and the output is silently too large.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (float[2] x, float[2] scale) => (float[] y) {
        y = LayerNormalization <epsilon = -0.75> (x, scale)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
(got,) = session.run(None, {"x": np.float32([-1, 1]), "scale": np.float32([1, 1])})
print(f"got {got}, wanted an error")
assert got[1] > 1.9
