"""Values that carry a bound on their error, by the three rules of the spec for fused kernels.

The reference's own stages run on these, so any combination of stages gets its bound.
"""

from typing import Any, Self

import numpy as np

from normspec.cases.matrix import Array
from normspec.oracle.bounds import Arithmetic
from normspec_reference.activations import Activations

STEEPEST = {"relu": 1.0, "silu": 1.1, "gelu": 1.13, "gelu_tanh": 1.13}
"""max |f′|."""
MOST_CURVED = 0.8
"""max |f″|, for all but ReLU."""


class Bounded:
    """An exact value, and how far from it a computed one may lie."""

    def __init__(self, of: Arithmetic, value: Any, error: Any = 0.0) -> None:
        self.of, self.value, self.error = of, value, error

    def __add__(self, other: Self) -> "Bounded":
        total = Bounded(self.of, self.value + other.value, self.error + other.error)
        return total.stepped(self.size + other.size)

    def __radd__(self, number: float) -> "Bounded":
        return Bounded(self.of, number) + self

    def __mul__(self, other: Self) -> "Bounded":
        error = self.error * other.size + np.abs(self.value) * other.error
        return Bounded(self.of, self.value * other.value, error).stepped()

    @property
    def size(self) -> Any:
        """The most that the computed value can be, in magnitude."""
        return np.abs(self.value) + self.error

    def rounded(self, dtype: str) -> "Bounded":
        """Rounded to nearest, with ties to even. It is exact where the error cannot tip that."""
        low, value, high = (nearest(self.value + side * self.error, dtype) for side in (-1, 0, 1))
        return Bounded(self.of, value, np.maximum(high - value, value - low))

    def in_range(self) -> "Bounded":
        """With no bound where it may overflow x's dtype."""
        size, largest = self.size, self.of.x.largest
        if np.all(size < largest):
            return self
        return Bounded(self.of, self.value, np.where(size < largest, self.error, np.nan))

    def stepped(self, size: Any = None) -> "Bounded":
        """After one step of a stage, which may round a number of this size, or else of its own."""
        rounding = self.of.step * (self.size if size is None else size) + self.of.x.floor
        return Bounded(self.of, self.value, self.error + rounding).in_range()


class BoundedActivations:
    """The activations and their slopes, of values that are themselves in error."""

    def __init__(self) -> None:
        self._exact = Activations(np)

    def value(self, name: str, a: Bounded) -> Bounded:
        value, error = self._exact.value(name, a.value), STEEPEST[name] * a.error
        if name == "relu":
            # Where a is surely negative, the result is exactly 0.
            return Bounded(a.of, value, error * (a.value + a.error > 0))
        return Bounded(a.of, value, error + a.of.curve * a.size).stepped()

    def slope(self, name: str, a: Bounded) -> Bounded:
        slope = self._exact.slope(name, a.value)
        if name == "relu":
            return Bounded(a.of, slope, (np.abs(a.value) <= a.error) + 0 * a.error)
        error = MOST_CURVED * a.error + 2 * a.of.curve * (1 + a.size)
        # Its slope multiplies φ (1 − φ) by a cubic.
        return Bounded(a.of, slope, error + 4 * a.of.u * a.size**3 * (name == "gelu_tanh"))


def nearest(values: Any, dtype: str) -> Array:
    """The nearest values of a dtype, in float64."""
    return np.asarray(values).astype(dtype).astype(np.float64)
