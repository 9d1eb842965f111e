"""NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Library, Shape
from normspec_adapters.errors import choose


def strided_view(flat: NDArray[Any], shape: Shape, strides: Shape, offset: int) -> NDArray[Any]:
    """View a 1-D array with these strides and offset, counted in elements."""
    size = flat.itemsize
    return np.ndarray(shape, flat.dtype, flat, offset * size, [s * size for s in strides])


class Arrays(Library):
    name = "numpy"
    has_strides = mutable = True
    version = np.__version__

    def __init__(self, device: str) -> None:
        choose("device for numpy", device or "cpu", ["cpu"])

    def put(self, host: NDArray[Any]) -> Any:
        return host

    def get(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def owns(self, array: object) -> bool:
        return isinstance(array, np.ndarray)

    def strided(self, flat: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        return strided_view(flat, shape, strides, offset)
