"""Distributions of values, each as a matrix with one row for each group."""

from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np

from normspec.cases.case import Case
from normspec.cases.formats import format_of
from normspec.cases.geometry import extent, groups_of, kept_axes
from normspec.cases.matrix import Array, Matrix, along
from normspec.cases.positions import chosen, shared_out, visible_terms

Rng = np.random.Generator

ESSENTIAL = 4
"""How many of the assorted distributions every code path should meet."""


def signs(rng: Rng, shape: tuple[int, ...]) -> Array:
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)


def noise(rng: Rng, shape: tuple[int, ...], dtype: str) -> Array:
    """Uniform values of deviation 1 that fill the mantissa: far cheaper than Gaussian ones."""
    values = rng.random(shape, dtype=np.float64 if dtype == "float64" else np.float32)
    values -= 0.5
    values *= 12**0.5
    return values


def members(case: Case) -> list[Case]:
    """The distributions that the case's groups take in turn, those that show most first."""
    if case.data == "uneven":
        return [case.but(data="peaks"), case.but(data="ramp")][:: (-1) ** int(case.offset % 2)]
    if case.data != "assorted":
        return [case]
    width, u = max(extent(case)[1], 1), format_of(case.dtype).u
    # As large a mean as the bound's domain allows at this width, and as the dtype can resolve.
    resolved = {"float16": 500, "bfloat16": 60, "float32": 1e4, "float64": 1e9}[case.dtype]
    offset = float(max(3, int(min(resolved, 0.18 / ((width + 8) * u)))))
    step = {"float16": 1024, "bfloat16": 128}.get(case.dtype, max(2, offset // width**0.5))
    first, case = int(case.offset), case.but(offset=0.0)
    each = [
        case.but(data="sparse"),
        case.but(data="ramp", scale=case.eps**0.5),
        case.but(data="offset", offset=offset, scale=1.0),
        case.but(data="extremes", scale=400.0),
        case.but(data="peaks"),
        case.but(data="almost-constant", offset=float(step), scale=200.0),
        case.but(data="zeros"),
    ]
    return [each[(first + turn) % len(each)] for turn in range(len(each))]


def x_values(rng: Rng, case: Case, real: Array | None) -> Array:
    """Values of x whose size is about `case.scale`. `real` is the mask, in the same form."""
    (count, width), each = extent(case), members(case)
    x = noise(rng, (count, width), case.dtype)
    if x.size == 0:
        return x
    size, lean = rng.random((2, count, 1))
    # Never the first element: kernels that shift by it assume that it is a typical one.
    traits = _Traits(
        0.5 + 1.5 * size, lean - (lean < 0.5), rng.integers(min(1, width - 1), width, count)
    )
    if len(each) == 1:
        return _distribution(rng, case, x, traits, real)
    for first, member in enumerate(each[:count]):
        rows = slice(first, None, len(each))
        theirs, part = (
            _Traits(*(trait[rows] for trait in traits)),
            None if real is None else real[rows],
        )
        x[rows] = _distribution(rng, member, x[rows], theirs, part)
    return x


class _Traits(NamedTuple):
    """For each group: a size near 1, a mean of ±0.5 to ±1, and one of its positions."""

    size: Array
    lean: Array
    position: Array


def _distribution(rng: Rng, case: Case, z: Array, traits: _Traits, real: Array | None) -> Array:
    """Made from the noise `z`."""
    (count, width), size, lean = z.shape, case.scale * traits.size, traits.lean
    anywhere = np.arange(count), traits.position
    match case.data:
        case "normal" | "non-finite":
            z = _spread_out(z, real) + lean.astype(z.dtype)
        case "zeros":
            return np.zeros_like(z)
        case "offset":
            # In float64, so that only the final cast rounds.
            z = _spread_out(z, real) + case.offset * np.sign(lean)
        case "constant" | "almost-constant":
            z[...] = np.sign(lean)
            if case.data == "almost-constant":
                z[anywhere] *= 1 + 1 / case.offset
        case "spiky" | "dips":
            z *= 0.01
            z[anywhere] = 8 if case.data == "spiky" else -8
        case "extremes":
            return np.asarray(case.scale * np.sign(z) * (1 - np.abs(z) / 4))
        case "mixed":
            z = _spread_out(z, real) + lean.astype(z.dtype)
            size = size * 10.0 ** rng.integers(-4, 2, (count, 1))
            size[1::4] = 0
        case "sparse" | "peaks" | "ramp" if width <= 16:
            z = _spread_out(z, real) + lean
        case "sparse":
            # The root halves a term's share of the variance.
            terms = min(visible_terms(case.dtype, width, 2), width // 2)
            large = shared_out(rng, count, width, terms)
            z = _emphasised(z, large, 1 / width)
        case "peaks":
            z *= 1 / width
            z[anywhere], z[:, -1] = 6, 8
        case "ramp":
            z *= 0.25
            z += np.linspace(-1, 2, width, dtype=z.dtype)
            z[:, -1] = 8
    z *= size.astype(z.dtype)
    return z


def _emphasised(z: Array, large: Any, rest: float) -> Array:
    """Noise, made about 2 at `large` and mostly positive there, and scaled by `rest` elsewhere."""
    there = np.sign(z[large] + 1) * (2 + z[large] / 8)
    z *= rest
    z[large] = there
    return z


def _spread_out(z: Array, real: Array | None) -> Array:
    """Standardise each group, since a few random values may lie close together by chance."""
    if real is None and z.shape[1] >= 12:
        return z
    weights = np.ones_like(z) if real is None else real
    n = np.maximum(weights.sum(1, keepdims=True), 1)
    z = z - (z * weights).sum(1, keepdims=True) / n
    deviation = np.sqrt((z * z * weights).sum(1, keepdims=True) / n)
    spread: Array = z / np.where(deviation > 0, deviation, 1)
    return spread


def thin(rng: Rng, rows: Array, real: Array | None) -> None:
    """Make half of each group's small values 0. The large ones stay, since they show faults."""
    sizes = np.abs(rows)
    largest = sizes.max(1, keepdims=True, initial=0, where=True if real is None else real)
    rows *= (sizes > largest / 4) | (rng.random(rows.shape, np.float32) < 0.5)


def poison(rng: Rng, x: Array) -> None:
    """Put a NaN in every fourth group and an infinity in the next, leaving the first clean."""
    for first, value in ((1, np.nan), (2, np.inf)) if x.size else ():
        rows = np.arange(first, x.shape[0], 4)
        x[rows, rng.integers(0, x.shape[1], len(rows))] = value


def dy_values(rng: Rng, case: Case, x: Array) -> Array:
    """An upstream gradient for x."""
    dy = noise(rng, x.shape, case.dtype)
    if case.dy in ("aligned", "large") and x.size:
        # Sums of dy and of dy · h then grow with their length, and do not cancel.
        dy = (dy / 2 + 1 + (x > x.mean(1, keepdims=True))) / 8
        dy *= 1024 if case.dy == "large" else 1
    if case.dy == "spread" and x.size:
        by_parameter = Matrix(case, by_parameter=True)
        count, length = by_parameter.shape
        large = shared_out(rng, count, length, visible_terms(case.dtype, length, 1))
        dy = _emphasised(dy.reshape(count, length), large, 0)
        return Matrix(case).from_array(by_parameter.to_array(dy))
    return dy


class SparseDy:
    """A dy in which a few elements of each group, and a few groups, outweigh all the others.

    The others are small and not zero, so that every element of dx is still put to the test.
    """

    def __init__(self, rng: Rng, case: Case) -> None:
        groups, width = groups_of(case), extent(case)[1]
        self._rng, self._terms, self._light = rng, visible_terms(case.dtype, width, 6), 1.0
        self.heavy: dict[int, Array] = {}
        """The longest axis along which dweight sums over groups, and its positions that count."""
        across = [axis for axis in kept_axes(groups) if axis in groups.shared_axes]
        if across and case.size:
            length = prod(groups.shape[axis] for axis in groups.shared_axes)
            summed = prod(groups.shape[axis] for axis in across)
            allowed = visible_terms(case.dtype, length, 2)
            within = 1 if length == summed else isqrt(allowed)
            self._terms = min(self._terms, within) if length > summed else self._terms
            axis = max(across, key=lambda axis: groups.shape[axis])
            number = max(1, allowed * groups.shape[axis] // (within * summed))
            if number < groups.shape[axis]:
                self.heavy = {axis: chosen(rng, groups.shape[axis], min(number, 64))}
                self._light = number / groups.shape[axis] / 2

    def values(self, case: Case, heavy: dict[int, Array]) -> Array:
        """For the case, or for its distinct groups, among which `heavy` then counts."""
        groups, (count, width) = groups_of(case), extent(case)
        z = noise(self._rng, (count, width), case.dtype)
        large = shared_out(self._rng, count, width, self._terms)
        dy = _emphasised(z, large, self._terms / max(width, 1) / 2)
        for axis, positions in heavy.items():
            kept = kept_axes(groups)
            size = np.full([groups.shape[each] for each in kept], self._light, dy.dtype)
            size[along(kept.index(axis), positions)] = 1
            dy *= size.reshape(count, 1)
        return dy


def parameter_values(rng: Rng, kind: str, shape: tuple[int, ...], neutral: float) -> Array:
    """A weight (`neutral` is 1) or a bias (0)."""
    if kind == "neutral":
        return np.full(shape, neutral)
    values = rng.uniform(-1.5, 1.5, shape)
    values += np.copysign(neutral / 2, values)
    if kind == "part-neutral":
        values.flat[: values.size - 1 : 4] = neutral
    if kind == "wild":
        # In turn, so that even a few parameters hold a zero and a large negative value.
        factors = np.resize([0, -30, 1e-3, 30, 1], shape)
        values = np.abs(values) * factors if neutral else values * np.flip(factors)
    return values
