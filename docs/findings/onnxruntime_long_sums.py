"""The error of some of ONNX Runtime's kernels grows in step with the group.

BatchNormalization, InstanceNormalization and RMSNormalization add values one after another, so the
statistics of many equal values drift. In bfloat16, LayerNormalization updates one running mean,
which the second half of a very wide group does not move at all.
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
values = {"x": np.full((1000, 1), 1000.1), "scale": [1], "bias": [0], "mean": [0], "var": [1]}
feed = {name: np.float32(value) for name, value in values.items()}
got = session.run(None, feed)[0][0, 0]
print(f"got {got}, wanted 0")
assert abs(got) > 0.5

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (float[N] x, float[N] scale) => (float[] y) {
        narrow_x = Cast <to = 16> (x)
        narrow_scale = Cast <to = 16> (scale)
        narrow_y = LayerNormalization (narrow_x, narrow_scale)
        y = Cast <to = 1> (narrow_y)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
x = np.repeat(np.float32([128, 129]), 2**17)
got = session.run(None, {"x": x, "scale": np.ones_like(x)})[0][[0, -1]]
print(f"got {got}, wanted [-1, 1]")
assert abs(got[0]) < 0.1
