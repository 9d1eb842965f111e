"""Loads and stores, which must stay within the tensors that a kernel was given.

The interpreter itself follows any address, so a missing mask would damage the heap, or go unseen.
"""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder

_compiled, _to_pointer = interpreter._interpreter, InterpreterBuilder.create_int_to_ptr


def _storages(argument: Any) -> Iterator[Any]:
    """None stands for memory of unknown extent."""
    if isinstance(argument, tuple):
        for each in argument:
            yield from _storages(each)
    elif hasattr(argument, "untyped_storage"):
        yield argument.untyped_storage()
    elif hasattr(argument, "base"):  # a descriptor, or a reinterpreted tensor
        yield from _storages(argument.base)
    elif hasattr(argument, "data_ptr"):
        yield None


class Memory:
    """The interpreter's compiled part, which takes only NumPy's own dtypes."""

    _kernel = ""
    _edges: list[int] | None = None
    """Where each storage starts and ends, in order. None if the kernel may have other memory."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_compiled, name)

    def confine(self, kernel: str, arguments: tuple[Any, ...]) -> None:
        self._kernel, self._edges, edges = kernel, None, list[int]()
        storages = list(_storages(arguments))
        if any(each is None for each in storages):
            return
        for start, size in sorted((each.data_ptr(), each.nbytes()) for each in storages):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], start + size)
            else:
                edges += start, start + size
        self._edges = edges

    def to_pointer(self, *arguments: Any) -> Any:
        """A kernel that makes pointers out of integers can rightly reach any tensor."""
        self._edges = None
        return _to_pointer(interpreter.interpreter_builder, *arguments)

    def load(self, pointers: Any, mask: Any, other: Any, dtype: Any) -> Any:
        self._check("reads", pointers, mask)
        bits = np.dtype(f"u{dtype.itemsize}")
        return _compiled.load(pointers, mask, other.view(bits), bits).view(dtype)

    def store(self, pointers: Any, values: Any, mask: Any) -> None:
        self._check("writes", pointers, mask)
        _compiled.store(pointers, values.view(f"u{values.itemsize}"), mask)

    def atomic_rmw(self, operation: Any, pointers: Any, values: Any, mask: Any, order: Any) -> Any:
        self._check("writes", pointers, mask)
        return _compiled.atomic_rmw(operation, pointers, values, mask, order)

    def atomic_cas(self, pointers: Any, *rest: Any) -> Any:
        self._check("writes", pointers, np.ones(pointers.shape, bool))
        return _compiled.atomic_cas(pointers, *rest)

    def _check(self, verb: str, pointers: Any, mask: Any) -> None:
        used = pointers.ravel()[mask.ravel().astype(bool, copy=False)]
        if self._edges is None or not used.size:
            return
        # An address inside a storage comes after an odd number of edges.
        first, last = (bisect_right(self._edges, int(end)) for end in (used.min(), used.max()))
        if first == last and first % 2:
            return
        if not (np.searchsorted(np.array(self._edges, used.dtype), used, "right") % 2).all():
            raise IndexError(f"{self._kernel} {verb} outside its tensors: check masks and strides")


MEMORY = Memory()
MENDS = (
    (interpreter, "_interpreter", MEMORY),
    (InterpreterBuilder, "create_int_to_ptr", MEMORY.to_pointer),
)
