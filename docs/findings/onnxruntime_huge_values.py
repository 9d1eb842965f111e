"""ONNX Runtime loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (float[2] x, float[2] scale) => (float[] y) {
        y = LayerNormalization (x, scale)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
(got,) = session.run(None, {"x": np.float32([-2e19, 2e19]), "scale": np.float32([1, 1])})
print(f"got {got}, wanted [-1, 1]")
assert not abs(got[1] - 1) < 0.5
