"""Laying an array's values out in memory."""

from typing import Any

import numpy as np

from normspec.cases.matrix import Array, bits
from normspec_adapters.arrays import Library
from normspec_adapters.arrays.numpy_arrays import strided_view
from normspec_adapters.layouts import Layout, place


class Buffer:
    """The memory that holds some values in a layout."""

    def __init__(self, values: Array, layout: Layout) -> None:
        self.layout, self.host, self._inside = layout, values, None
        if layout != "contiguous":
            strides, offset, size = place(values.shape, layout)
            self._inside = (values.shape, strides, offset)
            # NaN between the elements, so that reading the wrong place shows too.
            nan = np.array(np.nan).astype(values.dtype)
            self.host = np.full(size, bits(nan)).view(values.dtype)
            bits(self.view(self.host))[...] = bits(values)

    def view(self, memory: Array) -> Array:
        """The elements of an array that is shaped as this memory is."""
        return strided_view(memory, *self._inside) if self._inside else memory

    def on(self, library: Library) -> tuple[Any, Any]:
        """A copy of the memory in a library's own array, and the view of its elements."""
        memory = library.put(self.host.copy())
        return memory, library.strided(memory, *self._inside) if self._inside else memory
