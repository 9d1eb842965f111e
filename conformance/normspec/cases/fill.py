"""Filling a case with values, in bulk and from its seed alone."""

from typing import Any

import numpy as np

from normspec.cases import families
from normspec.cases.call import Array, Call
from normspec.cases.case import Case
from normspec.cases.masks import mask_values
from normspec.cases.matrix import Matrix
from normspec.judgement.bounds import format_of
from normspec_adapters.operators import SIGNATURES

_PADDING = {"large": 1000.0, "zero": 0.0, "nan": np.nan, "inf": np.inf}


def fill(case: Case) -> Call:
    """The arrays of a case, rounded to their dtypes."""
    rng, matrix = np.random.default_rng(case.seed), Matrix(case)
    wanted = SIGNATURES[case.function].arrays
    call = Call(case, {})

    def add(name: str, values: Array, dtype: str) -> None:
        # An array can have a stride of 0 only if its values repeat.
        layout = call.recipe_layout(name)
        if layout.startswith(("broadcast", "expanded")) and values.size:
            first = values[0] if layout.startswith("broadcast") else values.flat[0]
            values = np.broadcast_to(first, values.shape)
        call.arrays[name] = values.astype(dtype, order="C")

    real = None
    if case.mask != "none":
        add("mask", mask_values(rng, case, matrix), "bool")
        real = matrix.from_array(call.arrays["mask"])

    def padded(values: Array) -> Array:
        filled = values if real is None else np.where(real, values, _PADDING[case.padding])
        return matrix.to_array(filled)

    x = families.x_values(rng, case, *matrix.shape, real)
    for name, kind, neutral in (("weight", case.weight, 1), ("bias", case.bias, 0)):
        if kind != "none" and name in wanted:
            values = families.parameter_values(rng, kind, matrix.groups.parameter_shape, neutral)
            add(name, values, case.parameter_dtype)
    if case.running != "none" and "running_mean" in wanted:
        for name, values in _running(rng, case, x).items():
            add(name, values, case.parameter_dtype)
    if "dy" in wanted:
        add("dy", padded(families.dy_values(rng, case, x)), case.dtype)
    if case.data == "non-finite":
        families.poison(rng, x)
    add("x", padded(x), case.dtype)
    return call


def _running(rng: np.random.Generator, case: Case, x: Array) -> dict[str, Array]:
    """Running statistics near the batch's own, yet plainly different from them."""
    count, width = x.shape
    if case.running == "neutral":
        return {"running_mean": np.zeros(count), "running_var": np.ones(count)}
    largest = format_of(case.parameter_dtype).largest / 2
    spread: Any = 0 if case.inference and case.data == "zeros" else case.scale
    centre: Any = 0
    if case.data in ("offset", "medley") and width:
        centre = x.mean(1, dtype=np.float64)
    if case.data == "medley" and width > 1:
        spread = x.std(1, dtype=np.float64)
    spread = np.minimum(spread, largest**0.5 / 2)
    mean = centre + spread * rng.uniform(0.25, 1, count) * families.signs(rng, (count,))
    var = rng.uniform(0.25, 4, (count,)) * spread**2
    if case.running == "wild":
        var[::2] = 0
    return {"running_mean": mean, "running_var": var}
