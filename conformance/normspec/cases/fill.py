"""Filling a case with values, in bulk and from its seed alone."""

from typing import Any

import numpy as np

from normspec.cases import peaks, stage_values, values
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.formats import format_of, rounded
from normspec.cases.geometry import shape_of
from normspec.cases.masks import mask_values
from normspec.cases.matrix import Array, Matrix
from normspec.cases.repeats import Repeats

_PADDING = {"large": 1000.0, "zero": 0.0, "nan": np.nan, "inf": np.inf}
_WORTH_REPEATING = 2**14
_IDLE_GROUP = 5
"""Where dy has zeros this group has nothing else, as for a token that the loss ignores."""


def fill(case: Case, *, padded_dy: bool = True) -> Call:
    """The arrays of a case, rounded to their dtypes. dy is 0 under the mask unless `padded_dy`."""
    rng = np.random.default_rng(case.seed)
    sparse = values.SparseDy(rng, case) if case.dy == "sparse" else None
    heavy = sparse.heavy if sparse else peaks.group_of(rng, case)
    repeats = Repeats(case, heavy) if case.repeats and case.size > _WORTH_REPEATING else None
    if repeats is None or 2 * repeats.distinct.size > case.size:
        return _fill(rng, case, sparse.values(case, heavy) if sparse else None, heavy, padded_dy)
    dy = sparse.values(repeats.distinct, repeats.apart) if sparse else None
    distinct = _fill(rng, repeats.distinct, dy, repeats.apart, padded_dy)
    arrays = {name: repeats.expand(name, array) for name, array in distinct.arrays.items()}
    return Call(case, arrays, repeats, distinct)


def _fill(
    rng: np.random.Generator, case: Case, dy: Array | None, heavy: dict[int, Array], padded_dy: bool
) -> Call:
    matrix, wanted, call = Matrix(case), case.inputs, Call(case, {})

    def add(name: str, array: Array) -> None:
        # An array can have a stride of 0 only if its values repeat.
        if axes := _stride_zero(case, name):
            array = np.broadcast_to(array[(slice(1),) * len(axes)], array.shape)
        call.arrays[name] = rounded(array, case.dtype_of(name))

    real = None
    if "mask" in wanted:
        add("mask", mask_values(rng, case, matrix))
        real = matrix.from_array(call.arrays["mask"])

    def padded(name: str, rows: Array) -> Array:
        # Where real and masked-out elements share their memory, there is no room for padding.
        if real is not None and not _stride_zero(case, name):
            rows = np.where(real, rows, _PADDING[case.padding])
        return matrix.to_array(rows)

    x, peak = values.x_values(rng, case, real), peaks.Peak(rng, case, heavy, real)
    if case.x_zeros:
        values.thin(rng, x, real)
    peak.put_in(x)
    for name, kind, neutral in (("weight", case.weight, 1), ("bias", case.bias, 0)):
        if name in wanted:
            array = values.parameter_values(rng, kind, matrix.groups.parameter_shape, neutral)
            add(name, peak.keeping(name, array))
    if "running_mean" in wanted:
        for name, array in _running(rng, case, x).items():
            add(name, array)
    if "dy" in wanted:
        dy = values.dy_values(rng, case, x) if dy is None else dy
        if case.dy_zeros:
            values.thin(rng, dy, real)
            dy[:-1][_IDLE_GROUP : _IDLE_GROUP + 1] = 0
        add("dy", padded("dy", dy))
        if real is not None and not padded_dy:
            _zero_padding(call, "dy")
    if case.data == "non-finite":
        values.poison(rng, x)
    if "residual" in wanted:
        x, residual = stage_values.split(rng, case, x)
        add("residual", padded("residual", residual))
    add("x", padded("x", x))
    for name in filter(wanted.__contains__, stage_values.NAMES):
        add(name, peak.keeping(name, stage_values.of(rng, case, name)))
    if "dsum" in wanted and real is not None:
        _zero_padding(call, "dsum")
    return call


def _zero_padding(call: Call, name: str) -> None:
    kept = call.arrays["mask"].all(_stride_zero(call.case, name), keepdims=True)
    call.arrays[name][np.broadcast_to(~kept, call.case.shape)] = 0


def _stride_zero(case: Case, name: str) -> tuple[int, ...]:
    """The axes along which an array's values must repeat."""
    layout = case.recipe_layout(name).removesuffix("-copy")
    if layout == "expanded":
        return tuple(range(len(shape_of(case, name))))
    return (0,) if layout == "broadcast" else ()


def _running(rng: np.random.Generator, case: Case, x: Array) -> dict[str, Array]:
    """Running statistics near the batch's own, yet plainly different from them."""
    (count,) = shape_of(case, "running_mean")
    x = x[:count] if x.size else np.zeros((count, 0))  # InstanceNorm's first example
    width = x.shape[1]
    if case.running == "neutral":
        return {"running_mean": np.zeros(count), "running_var": np.ones(count)}
    largest = format_of(case.parameter_dtype).largest / 2
    spread: Any = 0 if case.inference and case.data == "zeros" else case.scale
    centre: Any = 0
    if case.data in ("offset", "assorted") and width:
        centre = x.mean(1, dtype=np.float64)
    if case.data == "assorted" and width > 1:
        spread = x.std(1, dtype=np.float64)
    spread = np.minimum(spread, largest**0.5 / 2)
    mean = centre + spread * rng.uniform(0.25, 1, count) * values.signs(rng, (count,))
    var = rng.uniform(0.25, 4, (count,)) * spread**2
    if case.running == "wild":
        var[::2] = 0
    return {"running_mean": mean, "running_var": var}
