"""Laying an array's values out in memory, between guard bands."""

from functools import cache
from typing import Any

import numpy as np

from normspec.cases.matrix import Array, bits
from normspec_adapters.arrays import Library
from normspec_adapters.arrays.numpy_arrays import strided_view
from normspec_adapters.layouts import Layout, Placement, guarded, place


class Buffer:
    """The memory that holds some values in a layout."""

    def __init__(self, values: Array, layout: Layout, library: Library) -> None:
        self.values, self.layout, self._library = values, layout, library
        self.placement = placement(values.shape, layout, library)

    def filled(self) -> Array:
        """New memory on the host."""
        values = self.values
        if not self.placement:
            return values.copy()
        memory = bits(np.empty(self.placement.size, values.dtype))
        self._around(memory)[...] = guard(values.dtype)
        self._view(memory)[...] = bits(values)
        return memory.view(values.dtype)

    def put(self) -> tuple[Any, Any]:
        """New memory in the library's own array, and the view of its elements."""
        memory = self._library.put(self.filled())
        if not self.placement:
            return memory, memory
        return memory, self._library.strided(memory, self.values.shape, *self.placement[:2])

    def changes(self, memory: Array) -> tuple[bool, bool]:
        """Whether this memory has other elements than it was given, and other guard bands."""
        shape = (self.placement.size,) if self.placement else self.values.shape
        if memory.shape != shape or memory.dtype != self.values.dtype:
            return True, False
        memory = bits(memory)
        inside = bool((self._view(memory) != bits(self.values)).any())
        if not self.placement:
            return inside, False
        around = self._around(memory) != guard(self.values.dtype)
        if self.layout != "contiguous":
            self._view(around)[...] = False
        return inside, bool(around.any())

    def _view(self, memory: Array) -> Array:
        if not self.placement:
            return memory
        return strided_view(memory, self.values.shape, *self.placement[:2])

    def _around(self, memory: Array) -> Array:
        return memory[self.values.size :] if self.layout == "contiguous" else memory


def placement(shape: tuple[int, ...], layout: Layout, library: Library) -> Placement | None:
    """Where an array lies in its memory, or None if it has that to itself."""
    if layout != "contiguous":
        return place(shape, layout)
    # A kernel can only stray in a library that hands it the memory itself.
    return guarded(shape) if library.mutable and shape and all(shape) else None


@cache
def guard(dtype: np.dtype[Any]) -> int:
    """The bits round an array.

    A NaN, so that reading them shows; and a signalling one, which any arithmetic changes, so that
    writing back what was made from them shows too.
    """
    if dtype.itemsize == 1:
        return 1 if dtype == np.bool else 0x55
    return int(bits(np.array(np.inf).astype(dtype))) + 1
