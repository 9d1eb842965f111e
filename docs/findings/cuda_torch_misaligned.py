"""On CUDA, PyTorch's BatchNorm and InstanceNorm fault on a view that starts one element in.

The error is a misaligned address, after which every CUDA call of the process fails.
"""

import subprocess
import sys

START = """
import torch
import torch.nn.functional as F
torch.set_default_device("cuda")
def shifted(a): return torch.cat([a.flatten()[:1], a.flatten()])[1:].view(a.shape)
def batch(x, w, b): return F.batch_norm(x, 0 * b, 1 + 0 * b, w, b, training=True)
def instance(x, w, b): return F.instance_norm(x, weight=w, bias=b)
x, w, b = torch.randn(2, 1, 2).half().requires_grad_(), torch.ones(1), torch.zeros(1)
image = torch.randn(2, 4, 2, 2).contiguous(memory_format=torch.channels_last)
"""
CALLS = {
    "BatchNorm, x": "batch(shifted(x), w, b)",
    "InstanceNorm, x": "instance(shifted(x), w, b)",
    "BatchNorm, dy": "batch(x, w, b).backward(shifted(x.detach()))",
    "InstanceNorm, dy": "instance(x, w, b).backward(shifted(x.detach()))",
    "BatchNorm, weight": "batch(image, shifted(torch.ones(4)), shifted(torch.zeros(4)))",
}
commands = (f"{START}{call}; torch.cuda.synchronize()" for call in CALLS.values())
runs = [subprocess.Popen([sys.executable, "-c", c], stderr=subprocess.PIPE) for c in commands]
faults = [b"misaligned address" in run.communicate()[1] for run in runs]
for name, is_fault in zip(CALLS, faults, strict=True):
    print(f"{name}: got {'a misaligned address' if is_fault else 'no fault'}, wanted a result")
assert all(faults)
