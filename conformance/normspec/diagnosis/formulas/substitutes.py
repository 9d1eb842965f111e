"""The ways to put a wrong formula in place of the truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from normspec.oracle.compare import Substitute
from normspec.oracle.truth import Expected, Truth
from normspec_reference import definition
from normspec_reference.definition import Standardised

Rows = Iterator[tuple[str, str, Substitute]]
"""Formulae as the kind of their cause, its text, and their substitute."""


def use(t: Truth, *, mean: Any = None, variance: Any = None, s: Any = None) -> None:
    """Standardise by other statistics."""
    mean = t.of.mean if mean is None else mean
    variance = t.of.variance if variance is None else variance
    s = np.sqrt(variance + t.case.eps) if s is None else s
    h = definition.real(np, (t.arrays["x"] - mean) / s, t.mask)
    t.of = Standardised(h, mean, variance, s)
    # The mean is rounded too, even where the right formula takes none.
    t.error = t.error._replace(mu=np.fmax(t.error.mu, 8 * t.arithmetic.u * np.abs(mean) / s))


def put(t: Truth, name: str, value: Any, extra: Any = 0) -> None:
    """Predict one output outright, allowing for the roundings of its new size."""
    want, bound = t.expected(name)
    value = np.broadcast_to(value, want.shape)
    value = definition.real(np, value, t.mask) if name in ("y", "dx") else value
    rounding = 8 * t.arithmetic.u + 3 * t.arithmetic.x.v
    t.instead[name] = Expected(value, bound + rounding * np.abs(value - want) + extra)


def total(t: Truth, values: Any) -> Any:
    return definition.real(np, values, t.mask).sum(t.groups.axes, keepdims=True)


def rounded(t: Truth, values: Any) -> Any:
    return np.asarray(values).astype(t.case.dtype).astype(np.float64)
