"""Families of values, each as a matrix with one row for each group."""

import numpy as np

from normspec.cases.call import Array
from normspec.cases.case import Case
from normspec.judgement.bounds import format_of

Rng = np.random.Generator

MEDLEY_EPS = 3e-4
"""No framework's default, so that a fixed ε shows."""


def signs(rng: Rng, shape: tuple[int, ...]) -> Array:
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)


def noise(rng: Rng, shape: tuple[int, ...], dtype: str) -> Array:
    """Uniform values of deviation 1 that fill the mantissa: far cheaper than Gaussian ones."""
    values = rng.random(shape, dtype=np.float64 if dtype == "float64" else np.float32)
    values -= 0.5
    values *= 12**0.5
    return values


def medley(case: Case, width: int) -> list[Case]:
    """The members of a medley, those that show most first."""
    u = format_of(case.dtype).u
    # As large a mean as the bound's domain allows at this width, and as the dtype can resolve.
    resolved = {"float16": 500, "bfloat16": 60, "float32": 1e4, "float64": 1e9}[case.dtype]
    offset = float(max(3, int(min(resolved, 0.18 / ((width + 8) * u)))))
    flicker = {"float16": 1024, "bfloat16": 128}.get(case.dtype, max(2, offset // width**0.5))
    case = case.but(offset=0.0)
    return [
        case.but(data="ramp"),
        case.but(data="offset", offset=offset, scale=1.0),
        case.but(data="normal", scale=case.eps**0.5),
        case.but(data="extremes", scale=400.0),
        case.but(data="peaks"),
        case.but(data="flicker", offset=float(flicker), scale=200.0),
        case.but(data="normal"),
        case.but(data="zeros"),
    ]


def x_values(rng: Rng, case: Case, count: int, width: int, real: Array | None) -> Array:
    """Values of x whose size is about `case.scale`. `real` is the mask, in the same form."""
    if case.data in ("medley", "landmarks"):
        landmarks = [case.but(data="peaks"), case.but(data="ramp")]
        members = medley(case, width) if case.data == "medley" else landmarks
        x = np.empty((count, width), np.float64 if case.dtype == "float64" else np.float32)
        for row in range(min(count, len(members))):
            rows, member = slice(row, None, len(members)), (row + int(case.offset)) % len(members)
            x[rows] = x_values(
                rng, members[member], len(x[rows]), width, None if real is None else real[rows]
            )
        return x
    z = noise(rng, (count, width), case.dtype)
    if z.size == 0:
        return z
    size, lean = rng.random((2, count, 1))
    size = case.scale * (0.5 + 1.5 * size)
    lean = np.where(lean < 0.5, lean - 1, lean)
    # Never the first element: kernels that shift by it assume that it is a typical one.
    anywhere = (np.arange(count), rng.integers(min(1, width - 1), width, count))
    match case.data:
        case "normal" | "non-finite":
            z = _spread_out(z, real) + lean.astype(z.dtype)
        case "offset":
            # In float64, so that only the final cast rounds.
            z = _spread_out(z, real) + case.offset * np.sign(lean)
        case "zeros":
            return np.zeros_like(z)
        case "constant" | "flicker":
            z[...] = np.sign(lean)
            if case.data == "flicker":
                z[anywhere] *= 1 + 1 / case.offset
        case "spiky":
            z *= 0.01
            z[anywhere] = 8
        case "extremes":
            return case.scale * np.sign(z) * (1 - np.abs(z) / 4)
        case "mixed":
            z = _spread_out(z, real) + lean.astype(z.dtype)
            size = size * 10.0 ** rng.integers(-4, 2, (count, 1))
            size[1::4] = 0
        case "peaks" | "ramp" if width <= 16:
            z = _spread_out(z, real) + lean
        case "peaks":
            z *= 1 / width
            z[anywhere], z[:, -1] = 6, 8
        case "ramp":
            z *= 0.25
            z += np.linspace(-1, 2, width, dtype=z.dtype)
            z[:, -1] = 8
    z *= size.astype(z.dtype)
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


def poison(rng: Rng, x: Array) -> None:
    """Put a NaN in every fourth group and an infinity in the next, leaving the first clean."""
    for first, value in ((1, np.nan), (2, np.inf)):
        rows = np.arange(first, x.shape[0], 4)
        x[rows, rng.integers(0, x.shape[1], len(rows))] = value


def dy_values(rng: Rng, case: Case, x: Array) -> Array:
    """An upstream gradient for x."""
    dy = noise(rng, x.shape, case.dtype)
    if case.dy in ("aligned", "large") and x.size:
        # Sums of dy and of dy · h then grow with their length, and do not cancel.
        dy = (dy / 2 + 1 + (x > x.mean(1, keepdims=True))) / 8
        # As under loss scaling.
        dy *= 1024 if case.dy == "large" else 1
    if case.dy == "sparse" and x.size:
        keep = np.zeros(x.shape, bool)
        keep[[0, -1], -1] = True
        keep.flat[rng.integers(0, x.size, 2)] = True
        return np.where(keep, 2 + np.abs(dy), 0)
    return dy


def parameter_values(rng: Rng, kind: str, shape: tuple[int, ...], neutral: float) -> Array:
    """A weight (`neutral` is 1) or a bias (0)."""
    if kind == "neutral":
        return np.full(shape, neutral)
    values = rng.uniform(-1.5, 1.5, shape)
    values += np.copysign(neutral / 2, values)
    if kind == "wild":
        # In turn, so that even a few parameters hold a zero and a large negative value.
        factors = np.resize([0, -30, 1e-3, 30, 1], shape)
        return np.abs(values) * factors if neutral else values * np.flip(factors)
    return values
