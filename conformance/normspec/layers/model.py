"""The family of formulas that is fitted, and how far rounding may take a layer from one."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from normspec.cases.formats import format_of
from normspec.layers.blocks import Blocks
from normspec.layers.probe import Values

INSIDE, OUTSIDE, FLOOR = 2.0, 1.0, inf
"""The powers for which (σᵖ + scaleᵖ)^(1/p) is sqrt(σ² + ε), σ + ε and max(σ, ε)."""

_FLOAT32 = 2.0**-24


@dataclass(frozen=True)
class Eps:
    """ε, as the standard deviation at which it takes over."""

    power: float = INSIDE
    scale: float = 0.0
    """The deviation at which ε starts to matter: √ε if it is inside the root."""
    precision: float = 0.0
    """Of the scale, as a fraction."""

    def denominator(self, std: Values) -> Values:
        if self.power == FLOOR:
            return np.maximum(std, self.scale)
        return np.hypot(std, self.scale) if self.power == INSIDE else std + self.scale


def solve_eps_scale(power: float, large: Values, small: Values, ratio: Values) -> Values:
    """The scale of ε at which σ / denominator falls by `ratio` from σ = `large` to σ = `small`."""
    if power == FLOOR:
        return small / ratio
    kept = ratio**power
    return ((1 - kept) / (kept / small**power - 1 / large**power)) ** (1 / power)


@dataclass(frozen=True)
class Arithmetic:
    """What a layer's number formats allow."""

    roundoff: float
    lowest: float
    highest: float
    """The range of σ over which it neither underflows nor overflows."""
    underflow: float = 0.0
    """The absolute error of a variance."""

    def error(self, n: int, roundings: int) -> float:
        """The relative error of so many roundings, and of float32 sums of n values."""
        return roundings * self.roundoff + (8 + 4 * sqrt(n)) * _FLOAT32


def arithmetics(dtypes: list[str], roundoff: float, n: int) -> list[Arithmetic]:
    """The ways in which a layer may compute, the most exact first."""
    if "float16" not in dtypes:
        return [Arithmetic(roundoff, 2.0**-52, 1e3)]
    # Statistics in float32; or in float16, where a sum of squares must stay under 65,504.
    return [
        Arithmetic(roundoff, 2.0**-21, 30),
        Arithmetic(roundoff, 2.0**-10, 100 / sqrt(n), underflow=2.0**-24),
    ]


def largest(dtypes: list[str], n: int) -> float:
    """The largest |x| that `accuracy.range` covers, in the narrowest of these dtypes."""
    formats = [*map(format_of, dtypes)]
    return min(min(each.largest, sqrt(each.ceiling / (4 * n))) for each in formats)


@dataclass(frozen=True)
class Formula:
    """h = (x − μ) / denominator(σ), with σ² = Σ (x − μ)² / n. Groups of one give h = x."""

    blocks: Blocks
    centred: bool
    eps: Eps

    def terms(self, x: Values) -> tuple[Values, Values]:
        """h and the denominator."""
        if self.blocks.n == 1:
            return x, np.ones_like(x)
        deviation, std = self.blocks.moments(x, centred=self.centred)
        denominator = self.eps.denominator(std)
        return deviation / denominator, denominator

    def agrees(
        self, x: Values, y: Values, weight: Values, bias: Values, arithmetic: Arithmetic
    ) -> bool:
        """Whether y is weight · h + bias but for rounding, element by element and on average."""
        h, denominator = self.terms(x)
        expected, n = weight * h, self.blocks.n
        # The weight was measured beside the bias, and so shares its rounding.
        size = (abs(weight) + abs(bias)) * abs(h) + abs(bias)
        if n == 1:  # A running mean may have cancelled in the bias.
            size += abs(weight) + abs(bias).max()
        elif self.centred:
            size += abs(weight) * self.blocks.mean(abs(x)) / denominator
        if not self.eps.scale:  # The bias may have been measured beside the weight.
            size += abs(weight) / 4
        underflow = arithmetic.underflow / denominator**2
        subnormal = _FLOAT32 * (1 + abs(weight)) * (1 + abs(h))
        tolerance = (arithmetic.error(n, 6) + underflow) * size + subnormal
        # Most rounding errors cancel over the array, and those of a wrong formula do not.
        shared = (arithmetic.error(n, 3) + underflow) * abs(expected)
        shared += arithmetic.roundoff * abs(bias) + subnormal
        drift = (shared * abs(expected)).sum() + np.linalg.norm(tolerance * expected)
        error = y - expected - bias
        return bool((abs(error) <= tolerance).all() and abs((error * expected).sum()) <= drift)
