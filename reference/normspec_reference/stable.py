"""The definition, applied where floating point does it justice.

h stays the same when a group is shifted, if its mean is taken, or scaled together with √ε. So each
group is moved to where the formula as written is accurate.
"""

from math import inf, prod
from typing import Any, NamedTuple

from array_api_compat import is_numpy_namespace

from normspec_reference.definition import Array, Standardised, standardise
from normspec_reference.groups import Groups, Shape

_ROOMY = 2.0**32
"""Values of about this size can be squared, summed and differentiated in float32."""


class Measured(NamedTuple):
    """h, with each group's statistics, which were measured `of` (x − origin) / unit."""

    of: Standardised
    origin: Array = 0.0
    unit: Array = 1.0

    @property
    def h(self) -> Array:
        return self.of.h

    @property
    def mean(self) -> Array:
        return self.of.mean * self.unit + self.origin

    @property
    def variance(self) -> Array:
        """Worked out only on request, since it may overflow where nothing else does."""
        return self.of.variance * self.unit * self.unit

    @property
    def rstd(self) -> Array:
        return 1 / self.of.s / self.unit


def measure(
    xp: Any,
    x: Array,
    groups: Groups,
    eps: float,
    mask: Array | None,
    running: tuple[Array, Array] | None = None,
) -> Measured:
    """As `standardise`, and also accurate for constant, huge and long groups."""
    if running is not None or 0 in groups.shape:
        return Measured(standardise(xp, x, groups, eps, mask, running))
    rows = Rows(xp, groups)
    x, mask = rows.of(x), None if mask is None else rows.of(mask)
    origin, unit = _frame(xp, x, mask, centred=groups.centred)
    # Mostly this changes nothing. NumPy, which neither traces nor fuses, is spared two passes.
    if not is_numpy_namespace(xp) or xp.any(origin != 0) or xp.any(unit != 1):
        x = (x - origin) / unit
    h, mean, variance, s = standardise(xp, x, rows.groups, eps / unit / unit, mask)
    mean = rows.per_group(mean) if groups.centred else mean
    of = Standardised(rows.per_element(h), mean, rows.per_group(variance), rows.per_group(s))
    return Measured(of, rows.per_group(origin), rows.per_group(unit))


def _frame(xp: Any, x: Array, mask: Array | None, *, centred: bool) -> tuple[Array, Array]:
    """Each row's origin and unit: 0 and 1, unless it is constant or huge."""
    low = xp.min(x if mask is None else xp.where(mask, x, inf), axis=1, keepdims=True)
    high = xp.max(x if mask is None else xp.where(mask, x, -inf), axis=1, keepdims=True)
    # The mean of equal values may be rounded, and that of zeros is not.
    origin = xp.where(low == high, high, 0.0) if centred else xp.zeros_like(high)
    size = xp.maximum(high - origin, origin - low)
    huge = xp.isfinite(size) & (size > _ROOMY)
    # A power of two, so that dividing by it is exact.
    return origin, 2.0 ** xp.round(xp.log2(xp.where(huge, size / _ROOMY, 1.0)))


class Rows:
    """Each group as a contiguous row, which libraries sum in blocks or pairs.

    Along any other axis NumPy adds one value after another, and the error grows in step.
    """

    def __init__(self, xp: Any, groups: Groups) -> None:
        self._xp, sizes = xp, list(enumerate(groups.shape))
        self._order = tuple(sorted(range(len(sizes)), key=groups.axes.__contains__))
        self._listed = tuple(groups.shape[axis] for axis in self._order)
        self._kept = tuple(1 if axis in groups.axes else size for axis, size in sizes)
        shape = prod(self._kept), prod(groups.shape[axis] for axis in groups.axes)
        self.groups = Groups(shape, (1,), (), (), groups.centred)

    def of(self, array: Array) -> Array:
        return self._contiguous(self._xp.permute_dims(array, self._order), self.groups.shape)

    def per_group(self, column: Array) -> Array:
        return self._xp.reshape(column, self._kept)

    def per_element(self, rows: Array) -> Array:
        back = tuple(self._order.index(axis) for axis in range(len(self._order)))
        array = self._xp.permute_dims(self._xp.reshape(rows, self._listed), back)
        return self._contiguous(array, array.shape)

    def _contiguous(self, array: Array, shape: Shape) -> Array:
        """Flattening copies an array whose elements lie in another order."""
        return self._xp.reshape(self._xp.reshape(array, (-1,)), shape)
