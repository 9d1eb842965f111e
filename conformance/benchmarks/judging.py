"""Judge a float32 LayerNorm, and print the seconds on 4 × 64 and 4096 × 4096, and the megabytes.

The argument is `normspec` or `peer`. Each has its own process, for a true peak. Linux only.
"""

import re
import sys
import timeit
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F

from normspec import assert_correct


def ours(y, x, weight, bias):
    assert_correct("layer_norm", y, x, weight, bias, eps=1e-5)


def peer(y, x, weight, bias):
    want = F.layer_norm(x.double(), weight.shape, weight.double(), bias.double(), 1e-5)
    torch.testing.assert_close(y, want.float())


def judgement(rows, width):
    x, (weight, bias) = torch.randn(rows, width), torch.randn(2, width)
    y = F.layer_norm(x, (width,), weight, bias, 1e-5)
    return partial(ours if sys.argv[1] == "normspec" else peer, y, x, weight, bias)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


small = min(timeit.repeat(judgement(4, 64), number=200, repeat=5)) / 200
large = judgement(4096, 4096)
Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
before = megabytes("VmRSS")
print(small, min(timeit.repeat(large, number=1, repeat=5)), megabytes("VmHWM") - before)
