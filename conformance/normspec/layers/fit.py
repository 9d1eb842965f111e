"""Measuring a layer, and then testing the measurements on inputs that played no part in them."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from normspec.layers.blocks import Blocks, find_blocks
from normspec.layers.model import (
    FLOOR,
    INSIDE,
    OUTSIDE,
    Arithmetic,
    Eps,
    Formula,
    arithmetics,
    largest,
    solve_eps_scale,
)
from normspec.layers.probe import Probe, Values

# Several scales near 1, so that 16-bit statistics do not round the same way each time.
_SCALES = np.geomspace(0.6, 1.1, 8)
_LARGEST_EPS_SCALE = 10
_COARSE = Arithmetic(2.0**-8, 2.0**-12, 30)
"""The rounding of bfloat16, within the range of float16."""


class NoFit(Exception):
    """The layer is no normalisation that is known. The message says how that showed."""


@dataclass(frozen=True)
class Fit:
    """y = weight · h + bias. The parameters have size 1 along axes where they do not vary."""

    formula: Formula
    weight: Values
    bias: Values
    precision: float
    """Of each weight, as a fraction of |weight| + |bias|."""
    gain_precision: float
    """Of a factor common to all weights."""
    zeros_give_nan: bool
    scales: tuple[float, float] = (1, 1)
    """The range of σ over which it was verified."""
    rivals: tuple[Eps, ...] = ()
    """Other places for ε that fit as well."""
    breaks: tuple[float, str] | None = None
    """The least size of x that was seen to make it wrong, and what y then is."""


def fit(probe: Probe) -> Fit:
    """Find the formula that the layer computes, or raise `NoFit`."""
    if probe.first.shape != probe.shape:
        raise NoFit(f"The output has another shape, {probe.first.shape}.")
    if probe.first.dtype.name not in probe.dtypes:
        raise NoFit(f"The output is {probe.first.dtype}.")
    x, y = probe(np.random.default_rng(0).normal(size=probe.shape))
    mirrored = probe(-x)[1]
    if not np.isfinite(y - mirrored).all():
        raise NoFit("Ordinary input gives NaN or infinity.")
    if (probe(x)[1] != y).any():
        raise NoFit("The same input gives different outputs, as with dropout.")
    if (y == x).all():
        raise NoFit("The output is x itself.")
    # h is odd in x, so this is weight · h, and its largest element has a weight that is not 0.
    signal = abs(y - mirrored) / 2
    if not (signal > 30 * probe.roundoff * abs(y)).any():
        raise NoFit("The output is all but the same for x and −x.")
    at = tuple(map(int, np.unravel_index(signal.argmax(), x.shape)))
    if abs(mirrored[at]) > abs(y[at]):  # After a ReLU, an output of 0 would depend on nothing.
        x, y = -x, mirrored
    blocks = find_blocks(probe, x, y, at)
    bench = _Bench(probe, blocks)
    if blocks.n == 1:
        if found := bench.verified([Formula(blocks, False, Eps())], bench.arithmetics[0]):
            return found
        raise NoFit("It acts on each element alone, and not as an affine map.")
    for arithmetic in bench.arithmetics:
        if found := bench.verified(list(bench.formulas(arithmetic)), arithmetic):
            return bench.up_to_the_limit(found, arithmetic)
    if probe.roundoff < _COARSE.roundoff and bench.verified([*bench.formulas(_COARSE)], _COARSE):
        raise NoFit(
            "It is near a normalisation, but further off than its dtype's rounding explains, "
            "as when a step is taken in 16 bits."
        )
    raise NoFit(
        f"An output depends on a block of shape {blocks.extents}, "
        "but is not weight · (x − μ) / σ + bias over it, wherever ε goes."
    )


class _Bench:
    """Experiments on a layer whose groups are known."""

    def __init__(self, probe: Probe, blocks: Blocks) -> None:
        self.probe, self.blocks = probe, blocks
        self.arithmetics = arithmetics(probe.dtypes, probe.roundoff, blocks.n)
        self.rng = np.random.default_rng(1)
        # An affine map's bias may dwarf what it makes of x near 1.
        scales = _SCALES * (1 if blocks.n > 1 else 16)
        self.samples = [probe(scale * self._level()) for scale in scales]
        self.bias = probe(np.zeros(probe.shape))[1]
        self.zeros_give_nan = not np.isfinite(self.bias).all()
        if self.zeros_give_nan:
            self.bias = np.mean([(y + probe(-x)[1]) / 2 for x, y in self.samples], axis=0)

    def formulas(self, arithmetic: Arithmetic) -> Iterator[Formula]:
        """One formula with no ε, and one for each place where ε may go."""
        x, y = self.samples[0]
        # The samples have mean 0, so only centring leaves y as it was when x is shifted.
        moved = np.linalg.norm(self.probe(x + 1)[1] - y) / np.linalg.norm(y - self.bias)
        plain = Formula(self.blocks, bool(moved < 0.25), Eps())
        yield plain
        # One pattern throughout, so that errors in this rough weight cancel between scales.
        weight, pattern = self._weight(plain), self._level()

        def gain(scale: float) -> tuple[float, float]:
            return self._gain(plain, weight, *self.probe(scale * pattern))

        # Shrink x until ε has taken a good part of the output away.
        scale = 1 / 8
        while scale > arithmetic.lowest and gain(scale)[1] > 0.7:
            scale = max(scale / 4, arithmetic.lowest)
        small, weak = np.transpose([gain(scale * each) for each in _SCALES])
        large, strong = np.transpose([gain(each) for each in _SCALES])
        # Errors that are the same at every scale, and so do not show in the spread.
        shared = arithmetic.error(0, 2)
        shared += arithmetic.roundoff * np.linalg.norm(self.bias) / np.linalg.norm(weight) / 2
        for power in (INSIDE, OUTSIDE, FLOOR):
            eps_scales = solve_eps_scale(power, large, small, weak / strong)
            eps_scale = eps_scales.mean()
            # An error in σ passes for one in ε, as far as σ has a share in the denominator.
            share = min(small.min() / abs(eps_scale), 1) ** power
            underflow = share * arithmetic.underflow / small.min() ** 2 / 2
            precision = abs(eps_scales / eps_scale - 1).max() + shared + underflow
            if 0 < eps_scale < _LARGEST_EPS_SCALE and precision < 0.1:
                yield replace(plain, eps=Eps(power, float(eps_scale), float(precision)))

    def verified(self, formulas: list[Formula], arithmetic: Arithmetic) -> Fit | None:
        """The first of the formulas that predict the layer on fresh inputs."""
        scales = [*np.geomspace(arithmetic.lowest, 0.03, 5), 0.3, 1, arithmetic.highest]
        if eps_scale := next((each.eps.scale for each in formulas if each.eps.scale), 0):
            around = [eps_scale * factor for factor in (1 / 30, 1 / 3, 1, 3, 10, 100)]
            usable = [max(each, arithmetic.lowest) for each in around if each < arithmetic.highest]
            scales = [*usable, 0.1, 1, arithmetic.highest]
        fits = [self._measured(formula, arithmetic) for formula in formulas]
        for x, y in map(self.probe, self._fresh(scales)):
            fits = [f for f in fits if f.formula.agrees(x, y, f.weight, f.bias, arithmetic)]
            if not fits:
                return None
        rivals = tuple(rival.formula.eps for rival in fits[1:])
        return replace(fits[0], scales=(min(scales), max(scales)), rivals=rivals)

    def up_to_the_limit(self, fit: Fit, arithmetic: Arithmetic) -> Fit:
        """The fit, tried on ever larger x up to the end of the range that the spec requires."""
        z = self._level() + 0.25
        z /= abs(z).max()
        limit, low = largest(self.probe.dtypes, self.blocks.n), arithmetic.highest

        def fails(size: float) -> bool:
            return not fit.formula.agrees(*self.probe(size * z), fit.weight, fit.bias, arithmetic)

        for before, size in pairwise(np.geomspace(low, limit, 16)):
            if fails(size):
                y, between = self.probe(size * z)[1], np.geomspace(before, size, 256)
                first = between[bisect_left(between, True, hi=255, key=fails)]
                blank = "only the bias" if fit.bias.any() else "zeros"
                is_blank = np.mean(y == self.bias) > 0.25
                symptom = (
                    blank
                    if is_blank
                    else "wrong values"
                    if np.isfinite(y).all()
                    else "NaN or infinity"
                )
                return replace(fit, breaks=(float(first), symptom))
            fit = replace(fit, scales=(fit.scales[0], max(fit.scales[1], float(size))))
        return fit

    def _level(self) -> Values:
        """Groups of mean 0 and variance 1 with few values near 0, which would hide their weight."""
        values = self.rng.uniform(-1, 1, self.blocks.shape)
        return self.blocks.standardised(values + np.sign(values) / 2)

    def _fresh(self, scales: list[float]) -> Iterator[Values]:
        """Normal data at each scale, then skewed and spiky data, in groups that all differ."""
        blocks = self.blocks

        def normal() -> Values:
            return self.rng.normal(size=blocks.shape)

        # One spike a group takes h near its limit of √n, which shows an output that is clipped.
        spikes = np.zeros(blocks.shape)
        spikes[tuple(slice(None, None, k) for k in blocks.extents)] = 3 * blocks.n**0.5
        trials = [(scale, np.zeros(1)) for scale in scales]
        for scale, feature in [*trials, (1, normal() ** 2), (0.5, spikes), (0.5, -spikes)]:
            # Uniform in [0, 1), and constant within a group.
            spread, offset = (blocks.mean(normal()) * blocks.n % 1 for _ in range(2))
            z = blocks.standardised(normal() + feature)
            yield scale * (1 - spread / 3) * (z + 2 * offset - 1)

    def _weight(self, formula: Formula) -> Values:
        """Each element's weight, by least squares."""
        product, power = np.zeros(self.blocks.shape), np.zeros(self.blocks.shape)
        for x, y in self.samples:
            h = formula.terms(x)[0]
            product += (y - self.bias) * h
            power += h * h
        return product / power

    def _gain(self, formula: Formula, weight: Values, x: Values, y: Values) -> tuple[float, float]:
        """The denominator, and the factor by which y exceeds the formula's."""
        h, denominator = formula.terms(x)
        expected = weight * h
        return denominator.mean(), ((y - self.bias) * expected).sum() / (expected**2).sum()

    def _measured(self, formula: Formula, arithmetic: Arithmetic) -> Fit:
        weight = self._weight(formula)
        gains = np.array([self._gain(formula, weight, *sample)[1] for sample in self.samples])
        through_eps = formula.eps.precision * min(formula.eps.scale, 1)
        precision = arithmetic.error(self.blocks.n, 3) + through_eps
        error = precision * (abs(weight) + abs(self.bias))
        return Fit(
            formula,
            _pooled(weight, error),
            _pooled(self.bias, 2 * error * self.zeros_give_nan),
            precision,
            abs(gains - 1).max() + arithmetic.error(0, 1) + through_eps,
            self.zeros_give_nan,
        )


def _pooled(values: Values, error: Values) -> Values:
    """The mean of `values` along each axis on which they differ by no more than their errors."""
    low, high = values - error, values + error
    level = [a for a in range(values.ndim) if (low.max(axis=a) <= high.min(axis=a)).all()]
    return np.asarray(values.mean(axis=tuple(level), keepdims=True))
