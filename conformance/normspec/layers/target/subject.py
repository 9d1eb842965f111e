"""A layer in one dtype, called on NumPy arrays."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from normspec.layers.contents import Contents, dtype_of
from normspec.layers.probe import Probe, Values
from normspec.text import quoted
from normspec_adapters import SetupError
from normspec_adapters.arrays import load_library
from normspec_adapters.arrays.library import Shape
from normspec_adapters.layers.held import Held
from normspec_adapters.operators import DTYPES


class Subject:
    """A held layer, the dtype of its x, and its float arrays."""

    def __init__(self, held: Held, dtype: str | None = None) -> None:
        self.held, self.library = held, load_library(held.library)
        floats = {name: each for name, each in held.arrays.items() if dtype_of(each) in DTYPES}
        self.shapes: dict[str, Shape] = {name: tuple(a.shape) for name, a in floats.items()}
        self.contents = Contents([held.module, floats])
        self.dtype = dtype or held.dtype or next(map(dtype_of, floats.values()), "float32")
        self.is_wide = self.dtype.endswith("16") and any(
            dtype_of(each) == "float32" and each.ndim for each in floats.values()
        )
        """Whether it keeps float32 arrays beside 16-bit x."""

    def own(self, name: str) -> Values:
        """The values that the layer has in one of its arrays."""
        return np.array(self.held.arrays[name].tolist(), np.float64)

    def stated(self, pattern: str | re.Pattern[str]) -> dict[str, float]:
        """The numbers that it and its sublayers keep under names which match."""
        layers = filter(callable, self.contents.parts)
        found = {k: v for layer in layers for k, v in getattr(layer, "__dict__", {}).items()}
        found |= {n: self.own(n).item() for n, shape in self.shapes.items() if prod(shape) == 1}
        return {
            name: float(value)
            for name, value in found.items()
            if re.search(pattern, name) and isinstance(value, Real) and not isinstance(value, bool)
        }

    def after(self, x: Values, values: Mapping[str, Values]) -> dict[str, Values]:
        """Its float arrays after a step of training."""
        with told(f"fails on {self.dtype} of shape {x.shape}"), self.library.scope(self.dtype):
            arrays = self.held.call(self.library.put(x.astype(self.dtype)), self._put(values), True)
            return {n: self.library.get(arrays[1][n]).astype(np.float64) for n in self.shapes}

    def probe(self, shape: Shape, values: Mapping[str, Values], *, training: bool) -> Probe:
        """A probe of it with these values in its arrays. Raises SetupError if it fails on them."""
        with self.library.scope(self.dtype):
            call, arrays = self.held.call, self._put(values)

        class Opaque:
            """A probe would copy all that a closure holds, which a pure function does not need."""

            def __call__(self, x: Any) -> Any:
                return call(x, arrays, training)[0]

        return Probe(Opaque(), shape, self.held.library, self.dtype)

    def _put(self, values: Mapping[str, Values]) -> dict[str, Any]:
        dtype = "float32" if self.is_wide else self.dtype
        return {name: self.library.put(each.astype(dtype)) for name, each in values.items()}


@contextmanager
def told(what: str) -> Iterator[None]:
    """Turn whatever the layer's code raises into an error that says what was being done."""
    try:
        yield
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        raise SetupError(f"The layer {what} ({quoted(error)}).") from error
