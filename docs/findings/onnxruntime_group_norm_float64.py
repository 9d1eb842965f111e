"""ONNX Runtime's GroupNormalization computes float64 in float32.

The default `stash_type` narrows x to float32. LayerNormalization and RMSNormalization have the same
default, but keep float64.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 11, opset_import: ["": 23]>
    norm (double[1, 1, 2] x, double[1] scale, double[1] bias) => (double[] y) {
        y = GroupNormalization <num_groups = 1, epsilon = 1e-30> (x, scale, bias)
    }
""")
session = ort.InferenceSession(model.SerializeToString())
feed = {"x": np.array([[[1, 1 + 1e-9]]]), "scale": np.ones(1), "bias": np.zeros(1)}
got = session.run(None, feed)[0].ravel()
print(f"got {got}, wanted [-1, 1]")
assert (got == 0).all()
