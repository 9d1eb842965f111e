"""Calling a layer of any framework on NumPy arrays."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from math import prod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from normspec.layers.contents import Contents, dtype_of
from normspec.text import printable, quoted
from normspec_adapters.arrays import load_library
from normspec_adapters.arrays.library import Shape
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.operators import DTYPES

type Values = NDArray[np.float64]

MOST_AXES = 8
MOST_ELEMENTS = 2**22
MOST_PARAMETERS = 2**26


class Probe:
    """A copy of a layer, with a shape, array library and dtype that it accepts."""

    def __init__(
        self, layer: Any, shape: Sequence[int] | None, arrays: str | None, dtype: str | None
    ) -> None:
        if isinstance(layer, type) or not callable(layer):
            raise SetupError(
                f"{printable(repr(layer), 80)} is not a layer. "
                "Give a function of x, or an instance such as torch.nn.LayerNorm(8)."
            )
        self.contents = contents = Contents(layer)
        if sum(prod(array.shape) for _, array in contents.arrays) > MOST_PARAMETERS:
            raise SetupError("That holds a whole model's parameters. Give one layer of it.")
        try:
            self._layer = contents.copy()
        except Exception as error:
            raise SetupError(f"The layer cannot be copied: {quoted(error)}") from error
        self._instead: dict[int, Any] = {}
        self._library = load_library(arrays or contents.library())
        self.dtype = choose("dtype", dtype or contents.dtype(), DTYPES)
        guesses = (guess for guess in contents.shapes() if prod(guess) <= MOST_ELEMENTS)
        self.shape, self.first = self._accepted(guesses if shape is None else [_checked(shape)])
        # A lazy layer has its parameters only now.
        self.contents = Contents(self._layer)
        # Many layers compute float64 in float32, and some narrow x to the dtype of their output.
        self.dtypes = sorted({self.dtype, self.first.dtype.name, "float32"} & set(DTYPES))
        self.roundoff = max(float(np.spacing(np.ones((), each))) / 2 for each in self.dtypes)

    def __str__(self) -> str:
        return f"{self._library.name} {self.dtype} of shape {self.shape}"

    def __call__(self, x: Values) -> tuple[Values, Values]:
        """x as the layer saw it, and y."""
        for dtype in self.dtypes:
            x = x.astype(dtype).astype(np.float64)
        return x, self.raw(x).astype(np.float64)

    def holding(self, values: Mapping[str, Values]) -> tuple[Self, dict[str, NDArray[Any]]]:
        """A probe of the layer with other values in some arrays, and those as it holds them."""
        own, other = dict(self.contents.arrays), copy(self)
        held = {name: each.astype(dtype_of(own[name])) for name, each in values.items()}
        other._instead = {id(own[name]): self._library.put(each) for name, each in held.items()}
        other._layer = self.contents.copy(other._instead)
        # NNX copies a layer in a way of its own, which puts nothing in the place of an array.
        for name, variable in Contents(other._layer).variables:
            if name in held:
                variable.set_value(other._instead[id(own[name])])
        return other, held

    def weights(self) -> list[tuple[str, Values]]:
        """The layer's arrays that may be its weight, by name."""
        return [
            (name, np.array(array.tolist(), np.float64))
            for name, array in self.contents.weights
            if prod(array.shape) <= prod(self.shape) and hasattr(array, "tolist")
        ]

    def _accepted(self, shapes: Iterable[Shape]) -> tuple[Shape, NDArray[Any]]:
        """The first shape that the layer keeps, or else the first that it takes, with its y."""
        taken, refusals = [], []
        for shape in shapes:
            try:
                y = self.raw(np.random.default_rng(0).normal(size=shape))
            except SetupError as refusal:
                refusals.append(refusal)
                continue
            if y.shape == shape:
                return shape, y
            taken.append((shape, y))
        if taken:
            return taken[0]
        raise SetupError(
            f"{refusals[0]} Say what it takes with --shape, --arrays or --dtype."
        ) from refusals[0].__cause__

    def raw(self, x: Values) -> NDArray[Any]:
        """y in the dtype that the layer gives."""
        library = self._library
        try:
            with library.scope(self.dtype), self.contents.scope(self._instead):
                y = self._layer(library.put(x.astype(self.dtype)))
                if not dtype_of(y):
                    raise TypeError(f"it returned {type(y).__name__}; wrap it to return y alone")
                return library.get(y)
        except (Exception, SystemExit) as error:
            raise SetupError(
                f"The layer fails on {library.name} {self.dtype} of shape {x.shape} "
                f"({quoted(error)})."
            ) from error


def _checked(shape: Sequence[int]) -> Shape:
    sizes = tuple(shape) if isinstance(shape, Sequence) else ()
    if not sizes or not all(isinstance(size, Integral) and size > 0 for size in sizes):
        raise SetupError(f"A shape is positive whole numbers, such as (8, 4096), not {shape!r}.")
    sizes = tuple(map(int, sizes))
    if len(sizes) > MOST_AXES or prod(sizes) > MOST_ELEMENTS:
        raise SetupError(
            f"The shape may have {MOST_AXES} axes and {MOST_ELEMENTS:,} elements. "
            "A batch or sequence of 2 or 3 is enough."
        )
    return sizes
