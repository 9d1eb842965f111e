"""Which layer of a port stands for which of its source."""

from collections import Counter
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher

import numpy as np

from normspec.models.norm import Norm


def pair(source: list[Norm], port: list[Norm]) -> dict[Norm, Norm]:
    """By path if the port kept them, then by trained weights, and the rest in order of call."""
    pairs: dict[Norm, Norm] = {}

    def unpaired() -> tuple[list[Norm], list[Norm]]:
        taken = set(pairs.values())
        return [n for n in source if n not in pairs], [n for n in port if n not in taken]

    ours, theirs = ({norm.path for norm in side} for side in (source, port))
    # Where only some paths agree, as the numbers in two lists may, that is chance.
    keys = [lambda norm: norm.path] * (ours <= theirs or theirs <= ours) + [_weights]
    for key in keys:
        left, right = (_unique(side, key) for side in unpaired())
        pairs |= {left[each]: right[each] for each in left.keys() & right.keys()}
    rest, others = unpaired()
    sizes = SequenceMatcher(None, [n.size for n in rest], [n.size for n in others], autojunk=False)
    for start, other, count in sizes.get_matching_blocks():
        pairs |= {rest[start + k]: others[other + k] for k in range(count)}
    return {norm: pairs[norm] for norm in source if norm in pairs}


def _weights(norm: Norm) -> Hashable:
    weight = norm.arrays.get("weight", np.ones(1))
    # As a port to a narrower dtype would have them.
    return weight.astype("bfloat16").tobytes() if weight.min() < weight.max() else None


def _unique(norms: list[Norm], key: Callable[[Norm], Hashable]) -> dict[Hashable, Norm]:
    keys = [key(norm) for norm in norms]
    counts = Counter(keys)
    return {k: norm for k, norm in zip(keys, norms, strict=True) if k and counts[k] == 1}
