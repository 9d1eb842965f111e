"""ggml_norm and ggml_rms_norm refuse a negative ε by ending the process.

An assertion is how ggml refuses a bad argument, so the caller gets no error that it could handle.
"""

import os
import signal
import subprocess
import sys

import ggml

CALL = """
import ggml

context = ggml.ggml_init(ggml.ggml_init_params(mem_size=2**24, mem_buffer=None))
x, graph = ggml.ggml_new_tensor_1d(context, {}, 2), ggml.ggml_new_graph(context)
ggml.ggml_build_forward_expand(graph, ggml.{}(context, x, -0.75))
ggml.ggml_graph_compute_with_ctx(context, graph, 1)
"""
environment = os.environ | {"GGML_NO_BACKTRACE": "1"}
for operator in ("ggml_norm", "ggml_rms_norm"):
    command = [sys.executable, "-c", CALL.format(ggml.GGML_TYPE_F32, operator)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    message = done.stderr.strip().rpartition(": ")[2]
    print(f"got exit status {done.returncode} after {message!r}, wanted an error")
    assert done.returncode == -signal.SIGABRT
