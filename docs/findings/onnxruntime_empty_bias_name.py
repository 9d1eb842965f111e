"""ONNX Runtime's LayerNormalization crashes when its absent bias is spelt as an empty name.

ONNX allows an optional input to be left out either by dropping it or by naming it "".
"""

import os
import signal
import subprocess
import sys

CALL = """
import numpy as np, onnx, onnxruntime as ort

model = onnx.parser.parse_model('''
    <ir_version: 11, opset_import: ["": 23]>
    norm (float[1, 2] x, float[2] scale) => (y) { y = LayerNormalization (x, scale, "") }
''')
session = ort.InferenceSession(model.SerializeToString())
print(session.run(None, {"x": np.float32([[1, 3]]), "scale": np.ones(2, "float32")}))
"""
environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
got = subprocess.run([sys.executable, "-c", CALL], env=environment).returncode
print(f"got exit status {got}, wanted [-1, 1]")
assert got == -signal.SIGSEGV
