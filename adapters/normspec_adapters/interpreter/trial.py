"""The mends reach into Triton, so try them before any kernel is blamed for what they do."""

from functools import cache

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from normspec_adapters.interpreter import interpreting


def _kernel(x, y, count, eps):  # type: ignore[no-untyped-def]
    at, total = tl.arange(0, 4), tl.zeros([4], tl.bfloat16)
    for row in range(count):
        total += tl.load(x + tl.cast(row, tl.int64) * 4 + at, at > 0 and at < 3, 0.0)
    tl.store(y, libdevice.rsqrt(tl.sum(total) + eps))


@cache
def works() -> bool:
    x, y = torch.ones(2, 4, dtype=torch.bfloat16), torch.zeros(1, dtype=torch.bfloat16)
    with interpreting():
        triton.jit(_kernel)[(1,)](x, y, 2, 5.0)
    return bool(y == torch.tensor(1 / 3).bfloat16())
