"""Values for the arrays of a fused kernel."""

from math import log2
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.cases.formats import format_of
from normspec.cases.geometry import shape_of
from normspec.cases.matrix import Array
from normspec.cases.memory import guard
from normspec.cases.values import Rng, noise
from normspec_adapters.operators import SLOTS
from normspec_reference.store import EIGHT_BITS

NAMES = ("dsum", "scale", "shift", "gate", "y_scale", "out")
NEUTRAL_GATE = 1.278464542761074
"""Its SiLU is 1."""

_WILD_GATES = (0.0, -100.0, 12.0, -1e-3, 100.0, -12.0, -30.0)
"""exp overflows from 11.1 in float16, and from 88.8 in float32."""


def split(rng: Rng, case: Case, z: Array) -> tuple[Array, Array]:
    """An x and a residual whose sum is z, or nearly."""
    if case.residual == "neutral":
        return z, np.zeros_like(z)
    wide = np.float64 if case.dtype == "float64" else np.float32
    z, share = z.astype(case.dtype_of("residual")).astype(wide), rng.random(z.shape, wide)
    if case.residual == "exact":  # A difference of numbers within a factor of two is exact.
        share = (1 + share) / 2
    elif case.scale < format_of(case.dtype).largest / 64:
        share = 3 * share - 1
    x = (z * share).astype(case.dtype)
    if case.residual == "random":  # Or the sum would often round back to z, with nothing lost.
        z = z * (1 - rng.random(z.shape, wide) * 4 * format_of(case.dtype).roundoff)
    return x, z - x.astype(wide)


def of(rng: Rng, case: Case, name: str) -> Array:
    """The values of one of `NAMES`."""
    if name == "y_scale":
        return np.array(_scale(rng, case))
    shape, kind = shape_of(case, name), getattr(case, SLOTS[name].needs)
    if name == "out":
        return _poison(np.dtype(case.dtype_of(name)), shape)
    if kind == "neutral":
        return np.full(shape, NEUTRAL_GATE if name == "gate" else 0.0)
    values = noise(rng, shape, case.dtype) * {"gate": 2, "scale": 0.75}.get(name, 1)
    if kind == "wild":
        values.flat[::2] = np.resize(_WILD_GATES, values.flat[::2].shape)
    return values


def _poison(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    """Like the guard bands, a NaN that no arithmetic gives. Libraries do give all bits set."""
    return np.full(shape, guard(dtype) + 42, f"u{dtype.itemsize}").view(dtype)


def _scale(rng: Rng, case: Case) -> float:
    """Unless it is neutral, no power of two, so that its reciprocal is inexact."""
    if not case.quantised:
        return 1.0
    coarse = {"int8": 2, "float8_e4m3fn": 2.0**-6, "float8_e5m2": 2.0**-14}[case.out_dtype]
    top = EIGHT_BITS[case.out_dtype][1]
    if case.y_scale == "neutral":
        return 2.0 ** -round(log2(top / 8))
    one_becomes = {"fitting": top / 8, "clipping": top * 2, "coarse": coarse}[case.y_scale]
    return rng.uniform(0.7, 1.4) / one_becomes
