"""What a formula gives on real activations, to show what one change to it does."""

from math import prod
from typing import Any

import numpy as np

from normspec.cases.matrix import Array
from normspec.layers.probe import Values
from normspec.models.reading import Reading
from normspec_reference import definition
from normspec_reference.groups import Groups


def standardised(reading: Reading, arrays: dict[str, Array], x: Values, mask: Any) -> Values:
    """h, in the shape of x. `mask` has that shape too."""
    groups = reading.groups(x.shape)
    view, n = x.reshape(groups.shape), prod(groups.shape[axis] for axis in groups.axes)
    running = None
    if reading.inference:
        running = (_spread(arrays["running_mean"], groups), _spread(arrays["running_var"], groups))
    of = definition.standardise(np, view, groups, 1.0, mask.reshape(groups.shape), running)
    variance = of.variance * n / {"n": n, "n - 1": n - 1, "1": 1}[reading.divisor]
    match reading.eps_place:
        case "outside":
            deviation = np.sqrt(variance) + reading.eps
        case "floor":
            deviation = np.sqrt(np.maximum(variance, reading.eps))
        case _:
            deviation = np.sqrt(variance + reading.eps)
    return np.asarray((view - of.mean) / deviation).reshape(x.shape)


def scale_of(reading: Reading, arrays: dict[str, Array]) -> Values:
    """What h is multiplied by."""
    weight = arrays.get("weight", np.ones(1)).astype(np.float64).ravel()
    return reading.gain * (weight + reading.one_plus)


def bias_of(arrays: dict[str, Array]) -> Values:
    return arrays.get("bias", np.zeros(1)).astype(np.float64).ravel()


def affine(reading: Reading, h: Values, scale: Values, bias: Values, dtype: str = "") -> Values:
    """y, which with a `dtype` is rounded to it in the reading's order."""

    def step(values: Any) -> Values:
        rounds = dtype and reading.rounding == "before-weight"
        return np.asarray(values.astype(dtype) if rounds else values, np.float64)

    groups = reading.groups(h.shape)
    y = step(step(h.reshape(groups.shape)) * _spread(scale, groups)) + _spread(bias, groups)
    return np.asarray(y.astype(dtype or np.float64), np.float64).reshape(h.shape)


def change(y: Values, other: Values, mask: Any) -> float:
    """The largest change of an element, as a share of a typical one."""
    real = mask & np.isfinite(y)
    if not real.any():
        return 0.0
    size = np.maximum(abs(y[real]), np.sqrt(np.mean(y[real] ** 2)))
    moved = abs(other[real] - y[real])
    return float(np.nan_to_num(moved / size, nan=np.inf).max(where=moved != 0, initial=0))


def _spread(values: Array, groups: Groups) -> Values:
    """A parameter, shaped to broadcast against the view. It may be one for each head."""
    axes, wide = groups.parameter_axes, values.astype(np.float64)
    if values.size > prod(groups.parameter_shape):
        axes = (axes[0] - 1, *axes)
    shape = [size if axis in axes else 1 for axis, size in enumerate(groups.shape)]
    return np.resize(wide, shape)
