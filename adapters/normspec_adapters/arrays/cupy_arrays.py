"""CuPy arrays."""

from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import NDArray

from normspec_adapters.arrays.library import Library, Shape
from normspec_adapters.errors import NotApplicable, SetupError, choose

_NEEDS = "cupy needs an NVIDIA GPU, its driver, and the CUDA version that CuPy was built for."

try:
    import cupy
except ImportError as missing_cuda:
    raise SetupError(_NEEDS) from missing_cuda


class Arrays(Library):
    name = "cupy"
    has_strides = mutable = True
    gpu = True
    version = cupy.__version__

    def __init__(self, device: str) -> None:
        try:
            count = cupy.cuda.runtime.getDeviceCount()
        except RuntimeError:
            count = 0
        if not count:
            raise SetupError(_NEEDS)
        numbers = {"cuda": 0} | {f"cuda:{number}": number for number in range(count)}
        self._number = numbers[choose("device for cupy", device or "cuda", numbers)]
        self.device = cupy.cuda.runtime.getDeviceProperties(self._number)["name"].decode()

    def put(self, host: NDArray[Any]) -> Any:
        try:
            return cupy.asarray(host)
        except (TypeError, ValueError) as refusal:
            raise NotApplicable(f"CuPy {self.version} has no {host.dtype}") from refusal

    def get(self, array: Any) -> NDArray[Any]:
        host: NDArray[Any] = cupy.asnumpy(array)
        return host

    def owns(self, array: object) -> bool:
        return isinstance(array, cupy.ndarray) and array.device.id == self._number

    def strided(self, flat: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        size = flat.itemsize
        start = flat.data + offset * size
        return cupy.ndarray(shape, flat.dtype, start, tuple(s * size for s in strides))

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = cupy.cuda.Device(self._number)
        return scope

    def release(self) -> None:
        with cupy.cuda.Device(self._number):
            cupy.get_default_memory_pool().free_all_blocks()
