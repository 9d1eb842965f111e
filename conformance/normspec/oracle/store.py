"""The truth about a result as it is stored: in another dtype, or in 8 bits under a scale."""

from typing import Any

import ml_dtypes
import numpy as np

from normspec.cases.call import Call
from normspec.cases.formats import format_of
from normspec.cases.geometry import extent, groups_of
from normspec.cases.matrix import Array
from normspec.oracle.bounded import Bounded
from normspec.oracle.bounds import U32
from normspec.oracle.truth import Expected
from normspec_reference import store
from normspec_reference.store import EIGHT_BITS, LEAST_SCALE, Scales


def as_float(a: Expected, dtype: str, floor: float = 0.0) -> Expected:
    """Rounded once to a float dtype, perhaps by way of float32."""
    of = format_of(dtype)
    roundoff = of.roundoff + U32 * bool(of.v)
    bound = a.bound + roundoff * (np.abs(a.want) + a.bound) + max(of.floor, floor)
    fits = np.abs(a.want) + np.where(np.isinf(bound), 0, bound) < of.largest
    return Expected(a.want, np.where(fits, bound, np.nan))


def quantised(a: Bounded, scale: Array, dtype: str) -> Expected:
    """a / scale, saturated and rounded. With a scale of 0, y only has to be finite."""
    want, error = a.value / scale, a.error / np.abs(scale)
    error = error + scaling_error(a) * (np.abs(want) + error) + a.of.x.floor
    low, want, high = (store.saturate(np, want + side * error, dtype) for side in (-1, 0, 1))
    if dtype == "int8":  # It may saturate at −127 instead.
        high = np.maximum(high, -127)
    error = np.maximum(high - want, want - low)
    bound = error + _half_step(np.abs(want) + error, dtype)
    is_free = ((scale == 0) | np.isinf(a.error)) & np.isfinite(scale) & ~np.isnan(a.error)
    return Expected(np.where(is_free, 0, want), np.where(is_free, np.inf, bound))


def of_shares(name: str, call: Call, a: Bounded) -> Expected:
    """The truth about a returned y_scale or amax, from all that is stored."""
    given, groups = np.atleast_1d(call.arrays[name]), groups_of(call.case)
    size, scales = np.abs(a.value), scales_of(name, call)
    low, high = (
        np.maximum(store.largest(np, size + side * a.error, groups, scales), 0).reshape(given.shape)
        for side in (-1, 1)
    )
    if name == "amax":
        want = store.largest(np, size, groups, scales).reshape(given.shape)
        # The largest y may be taken after it is rounded to x's dtype.
        bound = np.maximum(high - want, want - low) + a.of.step * high
        return as_float(Expected(want, bound), given.dtype.name, a.of.x.floor)
    dtype, slack = call.case.out_dtype, scaling_error(a)
    top = EIGHT_BITS[dtype][1]
    least = low * (1 - slack) / (top + _half_step(np.array(top), dtype))
    most = np.maximum(2 * (1 + slack) * high / top, LEAST_SCALE)
    # Where everything may be 0, any scale will do.
    most = np.where(low == 0, np.maximum(most, format_of("float32").largest), most)
    fits = high / top < format_of("float32").largest / 2
    least = np.where(least < format_of("float32").t, 0, least)
    middle = (most + least) / 2
    # Measured from the middle as it was rounded, so that both ends are inside.
    return Expected(middle, np.where(fits, np.maximum(most - middle, middle - least), np.nan))


def divisor(call: Call) -> Array:
    """y_scale, shaped to broadcast against the view of the groups."""
    groups, scale = groups_of(call.case), call.arrays["y_scale"].astype(np.float64)
    spread: Array = store.per_element(np, scale, groups, scales_of("y_scale", call))
    return spread.reshape(spread.shape or (1,) * len(groups.shape))


def scales_of(name: str, call: Call) -> Scales:
    """What shares one value of y_scale or amax, as its shape says."""
    shape = call.arrays[name].shape
    if not shape or shape[1] == 1:
        return "group" if shape else "call"
    return block_lengths(extent(call.case)[1], shape[1])[-call.ragged]


def block_lengths(width: int, blocks: int) -> list[int]:
    """Ways to cut a group into so many blocks: equal ones, or by a power of two."""
    least = -(-width // blocks)
    equal = [least] * (least * blocks == width > 0)
    power = 1 << (least - 1).bit_length()
    return [*dict.fromkeys(equal + [power] * (-(-width // power) == blocks))]


def scaling_error(a: Bounded) -> float:
    """The relative error of dividing by a float32 scale, or of multiplying by its reciprocal."""
    return 8 * U32 + 2 * a.of.v + a.of.slack


def _half_step(size: Array, dtype: str) -> Any:
    """Half the gap between the values of an 8-bit dtype, at this magnitude."""
    if dtype == "int8":
        return 0.5
    info: Any = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    exponent = np.frexp(np.maximum(size, float(info.smallest_normal)))[1]
    return np.ldexp(float(info.eps) / 4, exponent)
