"""Storing a result in 8 bits."""

from typing import Any, Literal

from array_api_compat import device

from normspec_reference.definition import Array
from normspec_reference.groups import Groups
from normspec_reference.stable import Rows

type Scales = Literal["call", "group"] | int
"""What shares one scale: everything, a group, or a block of so many elements of a group."""

EIGHT_BITS = {
    "float8_e4m3fn": (-448.0, 448.0),
    "float8_e5m2": (-57344.0, 57344.0),
    "int8": (-128.0, 127.0),
}
"""The values at which each dtype saturates."""
LEAST_SCALE = 2.0**-16
"""A computed scale may be this large, however near to zero its values are."""


def saturate(xp: Any, values: Array, dtype: str) -> Array:
    low, high = EIGHT_BITS[dtype]
    return xp.where(values < low, low, xp.where(values > high, high, values))


def cast(xp: Any, values: Array, dtype: str) -> Array:
    """Round to the nearest value of the named dtype. NumPy knows some only through ml_dtypes."""
    return xp.astype(xp.round(values) if dtype == "int8" else values, getattr(xp, dtype, dtype))


def largest(xp: Any, values: Array, groups: Groups, scales: Scales) -> Array:
    """The largest value, or 0, of all that shares a scale: a row for each group, or one in all."""
    rows = Rows(xp, groups).of(values)
    rows = xp.reshape(rows, (1, rows.shape[0] * rows.shape[1])) if scales == "call" else rows
    count, width = rows.shape
    block = max(width, 1) if isinstance(scales, str) else scales
    blocks = max(-(-width // block), 1)
    padding = xp.zeros((count, blocks * block - width), dtype=rows.dtype, device=device(rows))
    return xp.max(xp.reshape(xp.concat([rows, padding], axis=1), (count, blocks, block)), axis=2)


def per_element(xp: Any, shared: Array, groups: Groups, scales: Scales) -> Array:
    """What `largest` gives, in a shape that broadcasts to the view of the groups."""
    rows = Rows(xp, groups)
    if isinstance(scales, str):
        return rows.per_group(shared) if scales == "group" else xp.reshape(shared, ())
    return rows.per_element(xp.repeat(shared, scales, axis=1)[:, : rows.groups.shape[1]])
