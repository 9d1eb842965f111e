"""Which layer of a port stands for which of its source."""

from collections import Counter
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from math import dist, hypot, inf

import numpy as np

from normspec.models.norm import Norm

_SAME_INPUT = 0.02
"""A few roundings in bfloat16."""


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
        found = {left[each]: right[each] for each in left if each in right}
        pairs |= _uncrossed(found, port) if key is _weights else found
    rest, others = unpaired()
    sizes = SequenceMatcher(None, [n.size for n in rest], [n.size for n in others], autojunk=False)
    for start, other, count in sizes.get_matching_blocks():
        pairs |= {rest[start + k]: others[other + k] for k in range(count)}
    return {norm: pairs[norm] for norm in source if norm in pairs}


def _uncrossed(pairs: dict[Norm, Norm], port: list[Norm]) -> dict[Norm, Norm]:
    """Weights that were loaded into the wrong layers must not pair those layers.

    A port may also call its layers in another order. Then each is still given its partner's x.
    """
    owners = {theirs: ours for ours, theirs in pairs.items()}
    for ours, theirs in zip(pairs, [each for each in port if each in owners], strict=True):
        partner, owner = pairs[ours], owners[theirs]
        if _apart(ours, theirs) < min(_SAME_INPUT, _apart(ours, partner) / 10):
            pairs[ours], pairs[owner] = theirs, partner
            owners[theirs], owners[partner] = ours, owner
    return pairs


def _apart(ours: Norm, theirs: Norm) -> float:
    """How far the inputs of two layers differ, as a share of the first."""
    size = hypot(*ours.outline)
    return dist(ours.outline, theirs.outline) / size if size and theirs.outline else inf


def _weights(norm: Norm) -> Hashable:
    weight = norm.arrays.get("weight", np.ones(1))
    # As a port to a narrower dtype would have them.
    return weight.astype("bfloat16").tobytes() if weight.min() < weight.max() else None


def _unique(norms: list[Norm], key: Callable[[Norm], Hashable]) -> dict[Hashable, Norm]:
    keys = [key(norm) for norm in norms]
    counts = Counter(keys)
    return {k: norm for k, norm in zip(keys, norms, strict=True) if k and counts[k] == 1}
