"""ONNX's LayerNormalization returns the statistics of float64 x in float32.

They have the dtype that `stash_type` names, and ONNX allows only float32 and bfloat16.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (double[2] x, double[2] scale) => (y, mean) {
        y, mean = LayerNormalization (x, scale)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
got = session.run(None, {"x": np.array([1e9, 1e9 + 2]), "scale": np.ones(2)})[1].item()
print(f"got {got}, wanted 1000000001")
assert got == 1e9
