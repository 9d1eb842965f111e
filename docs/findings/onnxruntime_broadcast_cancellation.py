"""ONNX Runtime's float64 LayerNormalization loses the variance if the scale is broadcast.

With a scale for each head it runs other code, whose error grows as that of mean(x²) − mean(x)²
does. The same values are normalised well under a scale of one axis.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (double[2, 2] x, double[2, 2] each, double[2] shared) => (double[] y, double[] plain) {
        y = LayerNormalization (x, each)
        plain = LayerNormalization (x, shared)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
x = 1e9 + np.array([[-1.0, 1], [-1, 1]])
got, plain = session.run(None, {"x": x, "each": np.ones((2, 2)), "shared": np.ones(2)})
print(f"got {got[0]}, wanted {plain[0]}")
assert abs(plain[0, 1] - 1) < 1e-4
assert not abs(got[0, 1] - 1) < 0.5
