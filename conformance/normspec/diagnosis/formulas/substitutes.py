"""The ways to put a wrong formula in place of the truth."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from normspec.oracle.bounded import Bounded, BoundedActivations
from normspec.oracle.compare import Substitute
from normspec.oracle.fused import FusedTruth
from normspec.oracle.truth import Expected, Truth
from normspec_adapters import Conventions
from normspec_reference import definition
from normspec_reference.definition import Standardised

Rows = Iterator[tuple[str, str, Substitute]]
"""Formulae as the kind of their cause, its text, and their substitute."""
FusedSubstitute = Callable[[FusedTruth], object]
FusedRows = Iterator[tuple[str, str, FusedSubstitute]]


def as_if(
    t: Truth,
    conventions: Conventions | None = None,
    /,
    f: BoundedActivations | None = None,
    **arrays: Any,
) -> None:
    """Start again from other arrays, conventions or activations."""
    given = t.case, t.groups, t.given | arrays, conventions or t.conventions, t.arithmetic
    other = FusedTruth(*given, f) if isinstance(t, FusedTruth) else Truth(*given)
    other.copies = t.copies
    vars(t).clear()
    vars(t).update(vars(other))


def taking(**changes: Callable[[FusedTruth, Any], Any]) -> FusedSubstitute:
    """The right formula, of arrays that have been changed."""
    return lambda t: as_if(t, **{n: change(t, t.given[n]) for n, change in changes.items()})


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
    """Predict one output outright, allowing for the roundings of its new size.

    For y and dx that is the plain operator's, which then goes through any stages.
    """
    rounding = 8 * t.arithmetic.u + 3 * t.arithmetic.x.v
    if isinstance(t, FusedTruth) and name == "y" and t.case.staged:
        error = t.affine.error + rounding * np.abs(value - t.affine.value) + extra
        t.affine = Bounded(t.arithmetic, np.broadcast_to(value, error.shape), error)
        return
    if isinstance(t, FusedTruth) and name == "dx":
        name, (want, bound) = "dz", t.dz()
    else:
        want, bound = t.expected(name)
    value = np.broadcast_to(value, want.shape)
    value = definition.real(np, value, t.mask) if name in ("y", "dx", "dz", "sum") else value
    t.instead[name] = Expected(value, bound + rounding * np.abs(value - want) + extra)


def total(t: Truth, values: Any) -> Any:
    return definition.real(np, values, t.mask).sum(t.groups.axes, keepdims=True)


def rounded(t: Truth, values: Any) -> Any:
    return np.asarray(values).astype(t.case.dtype).astype(np.float64)
