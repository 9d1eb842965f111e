"""ONNX Runtime's skip norms lose values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23, "com.microsoft": 1]>
    norm (float[1, 2] x, float[1, 2] skip, float[2] gamma) => (float[] layer, float[] rms) {
        layer = com.microsoft.SkipLayerNormalization (x, skip, gamma)
        rms = com.microsoft.SkipSimplifiedLayerNormalization (x, skip, gamma)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
x = np.float32([[-2e19, 2e19]])
for got in session.run(None, {"x": x, "skip": 0 * x, "gamma": np.float32([1, 1])}):
    print(f"got {got[0]}, wanted [-1, 1]")
    assert not abs(got[0, 1] - 1) < 0.5
