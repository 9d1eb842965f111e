"""Triton's interpreter, made to compute what a GPU would.

Nothing outlasts the `with` block, so one process can run a kernel both here and on a GPU. It does
not matter whether the kernel was defined inside the block, or under TRITON_INTERPRET.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from normspec_adapters.autotuning import without_autotuning
from normspec_adapters.errors import NotApplicable
from normspec_adapters.interpreter import host, launching, memory, numerics

_MENDS = (*launching.MENDS, *memory.MENDS, *numerics.MENDS, *host.MENDS)
_ABSENT = object()
_NO_GPU = re.compile(
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|'CUDA' backend|CUDA driver version"
)


@contextmanager
def interpreting() -> Iterator[None]:
    """Run Triton kernels on the CPU."""
    # By hand, since `mock.patch` would take longer than most calls.
    found = [(owner, name, vars(owner).get(name, _ABSENT)) for owner, name, _ in _MENDS]
    try:
        for mend in _MENDS:
            setattr(*mend)
        with without_autotuning():
            yield
    except Exception as error:
        if _NO_GPU.search(str(error)):
            raise NotApplicable("the wrapper needs a GPU, not an interpreter") from error
        raise
    finally:
        for owner, name, value in found:
            if value is not _ABSENT:
                setattr(owner, name, value)
            elif name in vars(owner):
                delattr(owner, name)
