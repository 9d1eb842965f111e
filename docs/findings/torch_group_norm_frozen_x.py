"""PyTorch's GroupNorm crashes in the backward if x is channels-last and needs no gradient.

The process dies of a segmentation fault. It does not if x is contiguous, or needs a gradient.
"""

import signal
import subprocess
import sys

CALL = """
import torch
x = torch.randn(2, 4, 3, 3).to(memory_format=torch.channels_last)
torch.nn.GroupNorm(2, 4)(x).sum().backward()
"""

status = subprocess.run([sys.executable, "-c", CALL]).returncode
print(f"got exit status {status}, wanted 0")
assert status == -signal.SIGSEGV
