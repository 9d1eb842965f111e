"""An empty batch turns ONNX Runtime's running statistics into NaN.

Its mean is 0/0, which is blended in and stays for good.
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
values = {"x": np.ones((0, 1)), "scale": [1], "bias": [0], "mean": [0], "var": [1]}
feed = {name: np.float32(value) for name, value in values.items()}
got = np.concatenate(session.run(None, feed)[1:])
print(f"got {got}, wanted mean 0 and variance 1, as before")
assert np.isnan(got).all()
