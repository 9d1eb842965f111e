"""Cases that meet a condition so far, and pass if it still lacks a term."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.diagnosis.conditions import variations
from normspec.diagnosis.conditions.examples import PROPOSALS, Examples
from normspec.diagnosis.conditions.features import Feature
from normspec.diagnosis.conditions.sizes import Size

_FAR, _FARTHEST = 2**19, 2**21
"""The elements of a case that looks for an upper limit: more if the smallest is large already."""


def nearby(examples: Examples) -> Iterator[Case | None]:
    """The smallest case with room to show a fault, then without each thing that is left in it."""
    first = next(iter(examples.failing))

    def grown(part: int) -> Case | None:
        return examples.propose(lambda case, _: variations.scaled(case, part, 5), smallest=True)

    def less(size: Size) -> Case | None:
        value = size.read(first) - 1 if size.read(first) else 3
        return (
            examples.propose(
                lambda case, _: variations.with_size(case, size, value, examples.random),
                smallest=True,
            )
            if value > 1
            else None
        )

    yield from map(grown, examples.free)
    yield from (less(size) for size in examples.sizes if not size.derived)
    yield from (_with(examples, feature, feature.values[0]) for feature in examples.features)


def planned(examples: Examples) -> Iterator[Case | None]:
    """Each feature with new values, and each size odd, round, low and far larger."""
    for feature in examples.features:
        if feature.is_declinable:
            yield from (_with(examples, feature, value) for value in feature.values)
        for _ in range(1 + len(feature.values) // 5):
            yield _with_new(examples, feature)
    for size in examples.sizes:
        for kind in ("odd", "round", *["power", "low", "far"] * (not size.derived)):
            yield _resized(examples, size, kind)


def at_random(examples: Examples) -> Case | None:
    largest = max(2**15, 3 * min(each.size for each in examples.failing))

    def vary(case: Case, _: int) -> Case:
        case = variations.with_other_sizes(case, examples.random, largest)
        return variations.with_other_features(case, examples.features, examples.random, 0.35)

    return examples.propose(vary)


def _with(examples: Examples, feature: Feature, value: object) -> Case | None:
    return examples.propose(lambda case, _: feature.put(case, value), smallest=True)


def _with_new(examples: Examples, feature: Feature) -> Case | None:
    seen = {examples.read(feature, case) for case in examples.failing}

    def vary(case: Case, attempt: int) -> Case:
        if attempt >= PROPOSALS // 2:
            case = variations.with_other_sizes(case, examples.random, 2**10)
        return variations.with_other_features(case, [feature], examples.random, 1)

    return examples.propose(vary, wanted=lambda case: feature.read(case) not in seen, smallest=True)


def _resized(examples: Examples, size: Size, kind: str) -> Case | None:
    def vary(case: Case, attempt: int) -> Case:
        value = size.read(case)
        if kind == "low":  # A larger dimension beside it may have to make up for that.
            value = min(map(size.read, examples.failing)) // 2 or 1
            case = variations.scaled(case, examples.random.choice(examples.free), attempt // 4 | 1)
        elif kind == "power":
            value = 1 << value.bit_length()
        elif kind == "far":  # The remainders stay, in case they matter.
            room = min(max(_FAR, case.size << 12), _FARTHEST)
            value += (min(room * value // max(case.size, 1), 2**17) >> attempt // 8) // 256 * 256
        else:
            step = 2 ** max(8 - attempt // 4, 1) if kind == "round" else 2
            value = -(-value // step) * step + (kind == "odd")
        return variations.with_size(case, size, value, examples.random)

    return examples.propose(vary, smallest=True)
