"""JAX arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Differentiated, Library, outside
from normspec_adapters.errors import SetupError
from normspec_adapters.operators import STRUCTURAL

# How JAX says that a step has no rule for reverse mode.
_HAS_NO_RULE = (
    r"not support JVP|Differentiation rule for|cannot be differentiated|Linearization failed"
    r"|[Rr]everse-mode differentiation"
)


class Arrays(Library):
    name = "jax"
    differentiates = True
    compiles = True
    version = jax.__version__

    def __init__(self, device: str) -> None:
        platform, _, number = (device or "cpu").partition(":")
        try:
            self._device = jax.devices(platform)[int(number or 0)]
        except (RuntimeError, ValueError, IndexError):
            raise SetupError(f"jax:{device} needs that device and a JAX built for it.") from None
        self.gpu = platform != "cpu"
        self.device = self._device.device_kind

    def put(self, host: NDArray[Any]) -> Any:
        return jax.device_put(host, self._device)

    def get(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def owns(self, array: object) -> bool:
        return isinstance(array, jax.Array) and array.devices() == {self._device}

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        # Only for float64: with x64 on, narrower code would promote as it does not for its users.
        with jax.enable_x64(dtype == "float64"), jax.default_device(self._device):
            yield

    def vjp(
        self, function: Callable[..., Any], primals: tuple[Any, ...], upstream: tuple[Any, ...]
    ) -> Differentiated:
        # A JAXTypeError says that the forward treats a tracer as a concrete array.
        with outside(_HAS_NO_RULE, jax.errors.JAXTypeError):
            outputs, pull_back = jax.vjp(function, *primals)
        with outside(_HAS_NO_RULE):
            both = zip(outputs, upstream, strict=True)
            return outputs[0], pull_back(tuple(d.astype(output.dtype) for output, d in both))

    def copy(self, array: Any) -> Any:
        return array

    def forget(self) -> None:
        jax.clear_caches()

    def jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arrays: Any, **keywords: Any) -> Any:
            return function(*arrays, **keywords)

        # ε and momentum are traced, so that one compilation serves all their values. A negative ε
        # is not, so that a function can see it and refuse it.
        traced = jax.jit(call, static_argnames=STRUCTURAL)
        concrete = jax.jit(call, static_argnames=(*STRUCTURAL, "eps"))
        return lambda *arrays, eps, **keywords: (concrete if eps < 0 else traced)(
            *arrays, eps=eps, **keywords
        )
