"""The activations, each as f(a) = a · φ(a) for a φ that rises from 0 to 1."""

from collections.abc import Callable
from math import exp, pi, sqrt
from typing import Any, NamedTuple

from normspec_reference.definition import Array

_FLAT = 50.0
"""From here on every φ is 0 or 1 in float64, and powers of a could only overflow."""


def _step(xp: Any, a: Array) -> Array:
    return xp.astype(a > 0, a.dtype)


def _sigmoid(xp: Any, a: Array) -> Array:
    return 1 / (1 + xp.exp(-a))


def _normal(xp: Any, a: Array) -> Array:
    """The normal distribution function, which the Array API lacks.

    The midpoint rule with steps of 1/2 on the integral for erfc is good to 1e-17, once the term
    of its pole is added (Matta and Reichel, 1971).
    """
    x = a / sqrt(2)
    square, nodes = x * x, [(k / 2 + 1 / 4) ** 2 for k in reversed(range(12))]
    total = sum(exp(-node) / (square + node) for node in nodes)
    return (1 + xp.tanh(2 * pi * x) - x / pi * xp.exp(-square) * total) / 2


def _nearly_normal(xp: Any, a: Array) -> Array:
    return (1 + xp.tanh(sqrt(2 / pi) * (a + 0.044715 * a * a * a))) / 2


class _Curve(NamedTuple):
    phi: Callable[[Any, Array], Array]
    rise: Callable[[Any, Array, Array], Array]
    """φ′, from a and φ(a)."""


_CURVES = {
    "relu": _Curve(_step, lambda xp, a, phi: 0.0),
    "silu": _Curve(_sigmoid, lambda xp, a, phi: phi * (1 - phi)),
    "gelu": _Curve(_normal, lambda xp, a, phi: xp.exp(-a * a / 2) / sqrt(2 * pi)),
    "gelu_tanh": _Curve(
        _nearly_normal,
        lambda xp, a, phi: 2 * phi * (1 - phi) * sqrt(2 / pi) * (1 + 3 * 0.044715 * a * a),
    ),
}
ACTIVATIONS = tuple(_CURVES)


class Activations:
    """The activations on the arrays of one namespace."""

    def __init__(self, xp: Any) -> None:
        self._xp = xp

    def value(self, name: str, a: Array) -> Array:
        """f(a)."""
        return a * _curve(name).phi(self._xp, self._near(a))

    def slope(self, name: str, a: Array) -> Array:
        """f′(a), which for ReLU at 0 is taken as 0."""
        curve, a = _curve(name), self._near(a)
        phi = curve.phi(self._xp, a)
        return phi + a * curve.rise(self._xp, a, phi)

    def _near(self, a: Array) -> Array:
        return self._xp.where(abs(a) > _FLAT, _FLAT * self._xp.sign(a), a)


def _curve(name: str) -> _Curve:
    if name not in _CURVES:
        raise ValueError(f"activation must be None or one of {ACTIVATIONS}, not {name!r}")
    return _CURVES[name]
