"""Judge one 4096 × 4096 float32 LayerNorm output, and print the seconds and extra megabytes.

The argument is `normspec` or `peer`. Each has its own process, for a true peak. Linux only.
"""

import re
import sys
import timeit
from pathlib import Path

import torch

from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec_adapters import Conventions

call = fill(Case("layer_norm", "float32", (4096, 4096)))
x, weight, bias = (torch.from_numpy(call.arrays[name]) for name in ("x", "weight", "bias"))
y = torch.nn.functional.layer_norm(x, (4096,), weight, bias, 1e-5)


def ours():
    assert not judge(Outcome(call, {"y": y.numpy()}), Conventions()).problems


def peer():
    want = torch.nn.functional.layer_norm(x.double(), (4096,), weight.double(), bias.double(), 1e-5)
    torch.testing.assert_close(y, want.float())


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
before = megabytes("VmRSS")
seconds = min(timeit.repeat(ours if sys.argv[1] == "normspec" else peer, number=1, repeat=5))
print(seconds, megabytes("VmHWM") - before)
