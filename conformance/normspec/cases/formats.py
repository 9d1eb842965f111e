"""The roundoff and range of each dtype."""

from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from normspec.cases.matrix import Array


class Format(NamedTuple):
    """One dtype, in the symbols of the spec's accuracy chapter."""

    u: float
    """The unit roundoff of its accumulator."""
    t: float
    """The accumulator's smallest normal number; anything smaller may be flushed to zero."""
    ceiling: float
    """The accumulator's largest number."""
    v: float
    """Its own unit roundoff if that is coarser than the accumulator's, else 0."""
    floor: float
    """λ: the absolute error that underflow may cause."""
    largest: float
    roundoff: float
    """Its own unit roundoff."""


@cache
def format_of(dtype: str) -> Format:
    own: Any = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    accumulator: Any = np.finfo("float64" if dtype == "float64" else "float32")
    t = float(accumulator.smallest_normal)
    return Format(
        u=float(accumulator.eps) / 2,
        t=t,
        ceiling=float(accumulator.max),
        v=float(own.eps) / 2 if own.bits == 16 else 0.0,
        floor=max(t, float(own.smallest_subnormal) / 2),
        largest=float(own.max),
        roundoff=float(own.eps) / 2,
    )


def rounded(array: Array, dtype: str) -> Array:
    """A dense copy in a dtype."""
    if dtype == "float16" and array.size > 256:
        # NumPy takes 25 times as long over each value that underflows, so those are rounded first.
        steps = np.rint(array.clip(-1, 1) * 2.0**24)
        array = np.where(np.abs(steps) < 2**10, steps / 2.0**24, array)
    return array.astype(dtype, order="C")
