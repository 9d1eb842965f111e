"""Cases near a failing one: with one size set, or with many things changed at random."""

from collections.abc import Sequence
from math import gcd, prod
from random import Random

from normspec.cases.case import Case
from normspec.cases.geometry import is_valid
from normspec.diagnosis.conditions.features import Feature
from normspec.diagnosis.conditions.sizes import Size, dimensions, free_dimensions, rebuilt


def with_size(case: Case, size: Size, value: int, random: Random) -> Case:
    """The case with this size, which its dimensions share out at random."""
    sizes, (free, *others) = [*dimensions(case)], random.sample(size.parts, len(size.parts))
    for part in others:
        sizes[part] = gcd(value, random.choice([sizes[part], sizes[part], 1, 12])) or 1
        value //= sizes[part]
    sizes[free] = value
    return rebuilt(case, sizes)


def scaled(case: Case, part: int, factor: float) -> Case:
    """The case with one dimension scaled. By an odd factor, it stays as round as it was."""
    sizes = [*dimensions(case)]
    sizes[part] = max(int(sizes[part] * factor), 1)
    return rebuilt(case, sizes)


def traded(case: Case, random: Random) -> Case:
    """The case with a factor moved from one dimension to another."""
    sizes, (source, sink) = [*dimensions(case)], random.sample(free_dimensions(case.op), 2)
    factor = random.choice([2, 2, 3, 4, sizes[source] or 1])
    sizes[source], sizes[sink] = -(-sizes[source] // factor), sizes[sink] * factor
    return rebuilt(case, sizes)


def with_other_sizes(case: Case, random: Random, largest: int) -> Case:
    """The case with some of its dimensions changed, if that fits into so many elements."""
    sizes = [*dimensions(case)]
    for part in free_dimensions(case.op):
        if random.random() < 0.6:
            near = sizes[part] * 2 ** random.uniform(-1, 2)
            size = random.choice([near, 2 ** random.uniform(0, 3), 2 ** random.uniform(0, 11)])
            step = random.choice([1, 1, 2 ** random.randint(1, 7), sizes[part] & -sizes[part] or 1])
            sizes[part] = -(-round(size) // step) * step or 1
    return rebuilt(case, sizes) if prod(sizes) <= largest else case


def with_other_features(
    case: Case, features: Sequence[Feature], random: Random, share: float
) -> Case:
    """The case with about a `share` of these features changed."""
    for feature in features:
        if random.random() < share:
            variant = feature.put(case, random.choice(feature.values))
            case = variant if is_valid(variant) else case
    return case
