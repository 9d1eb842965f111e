"""How worker processes are started. This imports little, so that they can start early."""

import multiprocessing
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes.util import find_library
from functools import cache
from multiprocessing import forkserver
from multiprocessing.context import BaseContext
from threading import Lock

import psutil

from normspec.runner.console import discard_output

_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PJRT_NPROC": "1",
}
# glibc would hand each large array back to the system, and fault it in again for the next case.
_KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**27),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# Workers share a GPU, and under any other allocator JAX never gives memory back.
_SHARE_GPU = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
# glibc then marks the end of each block, and aborts if the mark is gone when the block is freed.
_CHECK_HEAP = {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}
_ENVIRONMENT = Lock()


def prepare_context(libraries: Iterable[str]) -> BaseContext:
    """Start importing, once, what every worker needs; each is then a cheap fork of that."""
    for name, value in (_ONE_THREAD | _KEEP_MEMORY | _SHARE_GPU).items():
        os.environ.setdefault(name, value)
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    safe_to_fork = {"torch", "jax"}.intersection(libraries)
    forkserver.set_forkserver_preload(
        ["normspec.runner.tether", *sorted(safe_to_fork), "normspec.runner.isolated"]
    )
    # If the server held our output open, a pipe's reader would wait for it to unload a framework.
    streams = [os.dup(1), os.dup(2)]
    try:
        discard_output()
        forkserver.ensure_running()
    finally:
        for number, stream in enumerate(streams, 1):
            os.dup2(stream, number)
            os.close(stream)
    return multiprocessing.get_context("forkserver")


@contextmanager
def checked_heap() -> Iterator[None]:
    """A program that is started meanwhile has its heap checked, unless the user has seen to it."""
    with _ENVIRONMENT:
        added = {} if _CHECK_HEAP.keys() & os.environ.keys() or not _can_check() else _CHECK_HEAP
        os.environ.update(added)
        try:
            yield
        finally:
            for name in added:
                del os.environ[name]


@cache
def _can_check() -> bool:
    """Whether the library is there. The loader would otherwise complain on our stderr."""
    return sys.platform == "linux" and find_library("c_malloc_debug") is not None


def default_jobs() -> int:
    """As many workers as there are cores to give them."""
    affinity = getattr(psutil.Process(), "cpu_affinity", None)
    cores = len(affinity()) if affinity else os.cpu_count() or 1
    threads = os.environ.get("OMP_NUM_THREADS", "1")
    return max(1, cores // int(threads)) if threads.isdecimal() and int(threads) else cores
