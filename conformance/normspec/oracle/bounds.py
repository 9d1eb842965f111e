"""The error bound of the spec's accuracy chapter, in the spec's symbols.

Arrays are float64, in the view of their groups; per-group values have size 1 on spanned axes.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from normspec.cases.formats import Format, format_of
from normspec.cases.matrix import Array

Model = Literal[
    "worst-case",  # any order of summation: what the spec requires
    "tight",  # √n for n: what it recommends
    "forgiving",  # admits weak arithmetic too, to tell that from a wrong formula
    "exact",
    "ordered",  # the worst case, for the declared order of rounding alone
]

EXACT = 1e-300
"""The bound where no error is allowed; not 0, so that error over bound stays a number."""


U32, _U64 = 2.0**-24, 2.0**-53


class Arithmetic:
    """The roundings that a model allows for x of one dtype."""

    def __init__(self, dtype: str, model: Model, *, rounds_once: bool = False) -> None:
        self.model = model
        self.x = format_of(dtype)
        forgiving = model == "forgiving"
        # The truth is itself a float64 computation that obeys the bound, so its share is added.
        self.u = (U32 if forgiving else self.x.u) + _U64
        # Eight roundings in x's dtype, or in the 12 bits of a hardware estimate of 1/sqrt.
        self.slack = 8 * max(self.x.v, 2.0**-12) if forgiving else 0.0
        self.v = 0.0 if rounds_once else self.x.v
        """The 16-bit roundoff of a step before the last."""
        self.step = 2 * self.u + self.v
        """r: the relative error of one step of a fused stage."""
        # Where nothing is rounded to 16 bits, it may still come of a hardware estimate of tanh.
        self.curve = 16 * self.u + (2.0**-12 if rounds_once else 3 * self.x.v) + self.slack
        """δφ: the absolute error of a sigmoid, or of the normal distribution function."""

    def summing(self, n: Any) -> Any:
        """n · u: the relative error of a sum of n terms."""
        return n**0.5 * self.x.u + n * _U64 if self.model == "tight" else n * self.u


class GroupError(NamedTuple):
    """δμ, the error of the mean in units of s, and δs, the relative error of 1/s."""

    mu: Any
    s: Any


def group_error(
    of: Arithmetic, n: Any, mean_size: Any, max_size: Any, variance: Array, eps: float
) -> GroupError:
    """The errors of a group's statistics, from mean|x| and max|x|: both 0 if μ is not taken."""
    square = variance + eps
    s, summing = np.sqrt(square), of.summing(n)
    mu = (summing * mean_size + 8 * of.u * max_size + (n + 4) * of.x.t) / s
    eps_error = abs(float(np.float32(eps)) - eps) + of.x.t
    ds = summing + 12 * of.u + eps_error / (2 * square)
    through_mean = (n > 0) * (mu * np.sqrt(variance) / s + mu * mu / 2)
    return GroupError(mu + of.slack, ds + through_mean + of.slack)


def y_bound(
    of: Arithmetic,
    error: GroupError,
    h: Array,
    y: Array,
    w: Any,
    b: Any,
    roundings: Any,
    v_y: float,
) -> Array:
    """The bound on y. `w` and `b` are magnitudes; `roundings` is k, those to 16 bits before y's."""
    growth = (1 + of.x.v) ** 3
    # In place, and with small factors gathered first, since this is most of a verdict's time.
    bound = np.abs(h)
    bound *= growth * (error.s + 4 * of.u + (roundings * of.x.v if of.x.v else 0))
    bound += growth * error.mu
    bound *= w
    bound += growth * (4 * of.u + of.slack) * b + of.x.floor * (2 + w)
    if v_y:
        bound += growth * v_y * np.abs(y)
    return bound


def running_bound(
    of: Arithmetic, stored: Format, m: float, old: Array, batch: Array, batch_error: Array
) -> Array:
    """The bound on ``(1 − m) · old + m · batch``."""
    held_exactly = float(np.float32(m)) == m and float(np.float32(1 - m)) == 1 - m
    old, batch = np.abs(old), np.abs(batch)
    bound: Array = (
        m * batch_error
        + (4 * of.u + (0 if held_exactly else U32)) * (old + batch)
        + (4 * stored.v + of.slack) * ((1 - m) * old + m * batch)
        + 4 * stored.floor
    )
    return bound


def dx_bound(
    of: Arithmetic,
    error: GroupError,
    s: Array,
    h: Array,
    g: Array,
    mean_g: Any,
    mean_gh: Any,
    k: int,
) -> Array:
    """The bound on dx, from the magnitudes |h|, |g|, G = mean|g| and H = mean|g · h|."""
    relative, underflow = (3 * error.s + (k + 2) * of.x.v) / s, 2 * of.x.floor / s
    per_h = relative * mean_gh + 3 * error.mu * mean_g / s + underflow
    constant = relative * mean_g + error.mu * (mean_gh + 3 * error.mu * mean_g) / s
    bound: Array = relative * g
    bound += per_h * h
    bound += constant + underflow + 2 * of.x.floor
    return bound


def dweight_term_bound(
    of: Arithmetic, error: GroupError, terms: Any, h: Array, dy: Array, offset: Array
) -> Array:
    """What one of `terms` terms adds to the bound on dweight. `offset` is |μ| / s."""
    summing = of.summing(terms + 8)
    bound: Array = h * (error.s + 2 * of.x.v + summing)
    bound += error.mu + 2 * summing * offset + of.x.floor
    bound *= dy
    return bound


def dbias_term_bound(of: Arithmetic, terms: Any, dy: Array) -> Array:
    """What one of `terms` terms adds to the bound on dbias."""
    bound: Array = (of.summing(terms + 8) + of.slack) * dy
    return bound


def sum_bound(stored: Format, term: Format, terms: Any, term_bounds: Array, total: Array) -> Array:
    """The bound on dweight or dbias, once the sum is rounded. A term can underflow in `term`."""
    bound: Array = (1 + stored.v) * term_bounds + stored.v * np.abs(total)
    bound += terms * term.floor + stored.floor
    return bound
