"""Pointer arithmetic as compiled kernels do it, kept inside the buffer that owns the array."""

import ctypes

import numpy as np
from numpy.lib.array_utils import byte_bounds


def storage(a):
    """All the memory of the array that `a` is a view of: flat, and writable whatever its flags."""
    owner = link = a
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, np.ndarray):
            owner = link
    low, high = byte_bounds(owner)
    return np.frombuffer((ctypes.c_char * (high - low)).from_address(low), a.dtype)


def offset(a):
    return (a.ctypes.data - storage(a).ctypes.data) // a.itemsize


def strides(a):
    return [stride // a.itemsize for stride in a.strides]


def dense_strides(a):
    return [int(np.prod(a.shape[axis + 1 :])) for axis in range(a.ndim)]


def addresses(a, steps, start):
    grid = np.indices(a.shape, sparse=True)
    return start + sum(index * step for index, step in zip(grid, steps, strict=True))


def read(a, steps, start=None):
    """Read `a` with the given strides and offset, finding zeros outside its buffer."""
    if a.size == 0:
        return a
    memory, wanted = storage(a), addresses(a, steps, offset(a) if start is None else start)
    values = memory.take(wanted, mode="clip")
    values[(wanted < 0) | (wanted >= memory.size)] = 0
    return values


def read_as_contiguous(a):
    return a if a is None or a.flags.c_contiguous else read(a, dense_strides(a))


def overwrite(a, values):
    if a.size:
        storage(a)[addresses(a, strides(a), offset(a))] = values
