"""Making single terms of a long sum count.

The bound on a sum grows with its length, and hides any one term of ordinary data. Where only a few
terms are large, each is above the bound, so a kernel that drops or doubles one is seen to.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from normspec.cases.formats import format_of
from normspec.cases.matrix import Array


def visible_terms(dtype: str, length: int, roundings: int) -> int:
    """How many equal terms a sum of `length` can have, for each to be twice the bound.

    The bound is taken as `roundings` times that of the sum itself, and of 16-bit rounding.
    """
    of = format_of(dtype)
    return max(1, int(0.5 / (roundings * ((length + 8) * of.u + 2 * of.v))))


@lru_cache(maxsize=256)
def edges(length: int) -> Array:
    """The positions that kernels get wrong most, in that order: ends, splits and block edges."""
    blocks = [2**power for power in range(max(length - 1, 1).bit_length() - 1, 1, -1)]
    starts = [length, length // 2, 1]
    for block in blocks:
        starts += [block, (length - 1) // block * block]
    starts += [length // 3, length // 4, 3 * length // 4, (length + 1) // 2 + 1, length - 1, 2]
    either_side = (start + step for start in starts for step in (-1, 0))
    return np.array(list(dict.fromkeys(at for at in either_side if 0 <= at < length)), int)


def chosen(rng: np.random.Generator, length: int, number: int) -> Array:
    """`number` positions: the edges, then others. Too few for all the edges start with the ends."""
    first = edges(length)
    if number < len(first):
        return np.concatenate([first[:4], rng.permutation(first[4:])])[:number]
    others = rng.choice(length, min(number, length), replace=False)
    unused = np.ones(length, bool)
    unused[first] = False
    return np.resize(np.concatenate([first, others[unused[others]]]), number)


def shared_out(rng: np.random.Generator, count: int, length: int, each: int) -> Any:
    """An index of `each` positions in each row of a matrix, and of other ones in every row."""
    if each >= length:
        return ...
    return np.arange(count)[:, None], chosen(rng, length, count * each).reshape(count, each)
