"""MLX arrays."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Differentiated, Library, Shape, outside
from normspec_adapters.errors import NotApplicable, SetupError, choose


class Arrays(Library):
    name = "mlx"
    has_strides = True
    differentiates = True
    version = mx.__version__

    def __init__(self, device: str) -> None:
        self.gpu = choose("device for mlx", device or "cpu", ["cpu", "gpu"]) == "gpu"
        self._device = mx.gpu if self.gpu else mx.cpu
        if not mx.is_available(self._device):
            raise SetupError("mlx:gpu needs a GPU and an MLX built for it.")
        if self.gpu:
            self.device = mx.device_info(self._device)["device_name"]

    def put(self, host: NDArray[Any]) -> Any:
        if host.dtype != np.float64:
            return mx.array(host)
        if self.gpu:
            raise NotApplicable("MLX has no float64 on a GPU")
        # Unless it is asked for by name, float64 silently becomes float32.
        return mx.array(host, dtype=mx.float64)

    def get(self, array: Any) -> NDArray[Any]:
        # Arrays are lazy, and an error raised inside the buffer protocol would end the process.
        bits = array.view(mx.uint16) if array.dtype == mx.bfloat16 else array
        mx.eval(bits)
        return np.asarray(bits).view(self.dtype_name(array))

    def owns(self, array: object) -> bool:
        return isinstance(array, mx.array)

    def strided(self, flat: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        return mx.as_strided(flat, shape, strides, offset)

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = mx.stream(self._device)
        return scope

    def vjp(
        self, function: Callable[..., Any], primals: tuple[Any, ...], upstream: tuple[Any, ...]
    ) -> Differentiated:
        outputs: list[Any] = []

        def forward(*each: Any) -> Any:
            outputs[:] = function(*each)
            # Where y is wider than dy, the cast widens dy on its way back.
            return [output.astype(d.dtype) for output, d in zip(outputs, upstream, strict=True)]

        with outside(r"vjp\] Not implemented"):
            _, gradients = mx.vjp(forward, primals, upstream)
        return outputs[0], tuple(gradients)

    def copy(self, array: Any) -> Any:
        return mx.array(array)

    def release(self) -> None:
        mx.clear_cache()
