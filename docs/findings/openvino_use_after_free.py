"""On one thread, an invalid call to OpenVINO makes a later, valid one kill the process.

The next inference on that compiled model uses the failed request, even once it has been freed. The
signal is SIGABRT or SIGSEGV, by what has since been written there.
"""

import signal
import subprocess
import sys

CALLS = """
import sys
sys.modules["openvino_telemetry"] = None  # Otherwise importing OpenVINO sends a usage event.
import numpy as np, onnx, openvino as ov

model = onnx.parser.parse_model('''<ir_version: 11, opset_import: ["": 23]>
    norm (float[N, C, L] x, float[C] scale, float[C] bias) => (y) {
        y = GroupNormalization <num_groups = 3> (x, scale, bias)
    }''')
model = ov.Core().read_model(model.SerializeToString())
norm = ov.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1})
first, second = norm.create_infer_request(), norm.create_infer_request()
first.infer([np.ones(shape, "float32") for shape in ((2, 4, 8), 4, 4)])  # 3 does not divide 4.
del first
second.infer([np.ones(shape, "float32") for shape in ((2, 6, 8), 6, 6)])
"""
got = subprocess.run([sys.executable, "-c", CALLS], capture_output=True).returncode
print(f"got exit status {got}, wanted a result for 6 channels in 3 groups")
assert got in (-signal.SIGABRT, -signal.SIGSEGV)
