"""What can be said of a call beside its sizes, taken from the factors."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, takewhile
from operator import mul
from typing import Any, NamedTuple

from normspec.cases.case import Case
from normspec.cases.factor import Change, Factor
from normspec.cases.factors import FACTORS, arguments, data, layouts, stages
from normspec.cases.factors.arguments import MASK, TRAINING
from normspec.cases.factors.structure import DEGENERACY, GROUPING, RANK
from normspec.cases.fill import fill
from normspec.cases.geometry import (
    extent,
    image_axes,
    is_square,
    resized,
    shape_of,
    squared,
    with_sides,
)
from normspec.cases.matrix import Matrix
from normspec.diagnosis.conditions.sizes import STRUCTURE, dimensions, rebuilt
from normspec_adapters.layouts import place
from normspec_adapters.operators import OPERATORS, SLOTS

OF_VALUES = (
    arguments.STEPS,
    *data.FACTORS,
    data.EPS,
    arguments.PADDING,
    arguments.MOMENTUM,
    arguments.PARAMETER_VALUES,
)
"""The factors that decide whether a fault shows, rather than which code runs."""

_ARRAYS = {f"{slot.needs or name}_layout": name for name, slot in SLOTS.items() if not slot.subject}
_ARRAYS |= {"parameter_layout": "weight", "running_layout": "running_mean"}
_MOST_AXES = 6
USUAL_CALL = "usual-call"
"""The slug of a term that only rules out unusual calls, such as "there is no mask"."""


@dataclass(frozen=True, eq=False)
class Feature:
    """A way in which calls differ, with a few values."""

    read: Callable[[Case], Hashable]
    put: Callable[[Case, Any], Case]
    values: Sequence[Any]
    """What `put` takes, the usual first. What is then read may be something else."""
    describe: Callable[[Collection[Any]], tuple[str, str]]
    """The slug and the words for having one of some values; no words if that says nothing."""
    hides: Collection[Hashable] = ()
    """Values at which many faults do not show."""
    is_declinable: bool = False
    """Whether a backend may take only a few of the values, so that a sample would miss them."""
    is_of_shape: bool = False
    """Whether what its values mean goes with the shape, so that it can stand in for any size."""


def features_of(case: Case, has: Collection[str], required: Collection[str] = ()) -> list[Feature]:
    """Those of a case's function, which `has` some capabilities and `required` keywords."""
    borrows = [SLOTS[n].needs for n in OPERATORS[case.op].borrows if n in has and n in SLOTS]
    offering = partial(_offering, tuple(dict.fromkeys(borrows)))
    case = offering(case)
    found = [_ONE_VALUE, _SAME_SIZE, SQUARE, LONG_AXES]
    if "mask" in has:
        found += [_EMPTY_GROUP, *[_EMPTY_CHANNEL] * case.divided]
    for factor in FACTORS:
        spoken_for = factor in (*OF_VALUES, DEGENERACY, GROUPING, arguments.CALL)
        if factor.levels and factor.applies(case) and factor.needs <= {*has} and not spoken_for:
            if own := {MASK: _MASK, RANK: RANK_FEATURE}.get(factor):
                found.append(own)
            elif factor in (*layouts.FACTORS, *layouts.OF_STAGES):
                found.append(_layout(factor))
            else:
                feature = _levels(_reworded(factor, case, required))
                feature = _modulation(feature) if factor is stages.MODULATION else feature
                found.append(_after(offering, feature) if borrows else feature)
    return found


def _offering(borrows: tuple[str, ...], case: Case) -> Case:
    """The same call, with None for each of these arguments that it does not borrow yet."""
    new = [name for name in borrows if name not in case.borrows]
    fields = dict.fromkeys(new, "none") | ({"training": True} if "running" in new else {})
    return case.but(borrows=(*case.borrows, *new), **fields)


def _modulation(feature: Feature) -> Feature:
    """By the shape of the scale itself, since on a small x one way to broadcast is another."""
    cause, values = stages.MODULATION.cause, feature.values

    def as_shaped(case: Case) -> Case:
        shapes = {each: shape_of(case.but(modulation=each), "scale") for each in values}
        alike = (n for n in ("element", "shared") if shapes[n] == shapes[case.modulation])
        return case.but(modulation=next(alike, case.modulation))

    def describe(indices: Collection[int]) -> tuple[str, str]:
        is_broadcast = {values[at] for at in indices} == {"example", "shared"}
        return (
            (cause, "a scale or shift is broadcast") if is_broadcast else feature.describe(indices)
        )

    def read(case: Case) -> Hashable:
        return feature.read(as_shaped(case))

    return replace(feature, read=read, describe=describe, is_of_shape=True)


def _after(change: Change, feature: Feature) -> Feature:
    return replace(
        feature,
        read=lambda case: feature.read(change(case)),
        put=lambda case, value: feature.put(change(case), value),
    )


def _reworded(factor: Factor, case: Case, required: Collection[str]) -> Factor:
    """With words that are true of this function. A keyword that it insists on is never absent."""
    first, words = factor.levels[0].words, factor.words
    if factor is TRAINING and not case.operator.pools_batch:
        first, words = (each.replace("BatchNorm", "InstanceNorm") for each in (first, words))
    # To take the forward's sum is to insist on a residual.
    if factor.needs & {*required, "residual" * ("sum" in required)}:
        first, words = stages.WHEN_REQUIRED.get(factor, (first, words))
    if words == factor.words:
        return factor
    return replace(
        factor, levels=(factor.levels[0]._replace(words=first), *factor.levels[1:]), words=words
    )


def either(phrases: Sequence[str]) -> str:
    """Such as "x has 3 or 4 axes", with what the phrases share said once."""
    split = [phrase.split() for phrase in dict.fromkeys(phrases)]
    if len(split) == 1:
        return phrases[0]
    head = _shared_start(split)
    tail = _shared_start([words[len(head) :][::-1] for words in split])[::-1]
    if any(len(words) > len(head) + len(tail) + 1 for words in split):
        return " or ".join(phrases)
    *most, last = (words[len(head)] for words in split)
    return " ".join([*head, ", ".join(most), "or", last, *tail])


def _shared_start(phrases: Sequence[Sequence[str]]) -> list[str]:
    alike = takewhile(lambda words: len({*words}) == 1, zip(*phrases, strict=False))
    return [words[0] for words in alike]


def _variation(
    factor: Factor, values: Sequence[Any] = ()
) -> tuple[Callable[[Case, Any], Case], Sequence[Any]]:
    def put(case: Case, value: Any) -> Case:
        if factor in STRUCTURE:
            return rebuilt(case, dimensions(case), {factor: value})
        return factor.at(case, value)

    return put, values or [value for level in factor.levels for value in level.values]


def _levels(factor: Factor) -> Feature:
    def describe(indices: Collection[int]) -> tuple[str, str]:
        levels = [factor.levels[at] for at in sorted(indices)]
        cause = next((level.cause for level in levels if level.cause), factor.cause)
        if len(levels) == len(factor.levels):
            return "", ""
        if 0 not in indices and len(levels) == len(factor.levels) - 1 and factor.words:
            return factor.cause or cause, factor.words
        words = either([level.words or factor.words for level in levels])
        if len(levels) == len(factor.levels) - 1 > 1:
            (other,) = (level for level in factor.levels if level not in levels)
            if " is the " in other.words:
                return USUAL_CALL if 0 in indices else cause, other.words.replace(
                    " is ", " is not "
                )
        if 0 in indices and len(levels) > 1:
            return "", ""
        return (USUAL_CALL if 0 in indices else cause), words

    is_declinable = factor in (stages.OUT_DTYPE, stages.ACTIVATION)
    return Feature(factor.index, *_variation(factor), describe, is_declinable=is_declinable)


def _layout(factor: Factor) -> Feature:
    """By the strides themselves, since on a small shape one layout is often another."""
    array, noun = _ARRAYS[factor.name], factor.words.removesuffix(" is not contiguous")

    dense, inset = factor.levels[0].words, f"{noun} does not start its buffer"

    def read(case: Case) -> str:
        if array not in case.inputs or (layout := case.layout(array)) == "contiguous":
            return dense
        if kind := _kind(shape_of(case, array), layout) or "misaligned" * (layout == "offset"):
            return f"{noun} is {kind}"
        # Strides on an axis of size 1 share their words, but a kernel may fail on just one.
        return f"{factor.level(case).words}: {layout}" if factor.index(case) else inset

    def describe(kinds: Collection[str]) -> tuple[str, str]:
        kinds = {kind.partition(": ")[0] for kind in kinds}
        strided = [words for kind in _KINDS if (words := f"{noun} is {kind}") in kinds]
        if dense in kinds:
            return USUAL_CALL, either([dense, *strided]) * (len(strided) < 3)
        if inset in kinds:  # Nor does any other view.
            return factor.cause, inset
        # A parameter mostly has one axis, and so few ways of not being contiguous.
        most = len(kinds) == len(strided) > (3 if SLOTS[array].per == "element" else 1)
        # Channels-last is one of the permutations.
        said = {*kinds} - {f"{noun} is channels-last" * (f"{noun} is permuted" in kinds)}
        return factor.cause, factor.words if most else either(sorted(said))

    return Feature(read, *_variation(factor), describe, hides=[f"{noun} is broadcast"])


_KINDS = ("channels-last", "permuted", "padded", "stepped", "reversed", "broadcast")


@lru_cache(maxsize=1024)
def _kind(shape: tuple[int, ...], layout: Any) -> str:
    """One of `_KINDS`, or "" if the elements follow each other."""

    def strides_of(layout: Any) -> list[int]:
        return [s for s, size in zip(place(shape, layout).strides, shape, strict=True) if size > 1]

    strides = strides_of(layout)
    if strides == strides_of("contiguous"):
        return ""
    if min(strides) <= 0:
        return "reversed" if min(strides) else "broadcast"
    if len(shape) > 2 and strides == strides_of("channels-last"):
        return "channels-last"
    ordered, sizes = zip(
        *sorted(zip(strides, (n for n in shape if n > 1), strict=True)), strict=True
    )
    if ordered == tuple(accumulate(sizes[:-1], mul, initial=1)):
        return "permuted"
    return "padded" if strides[-1] == 1 else "stepped"


def _describe_ranks(ranks: Collection[int]) -> tuple[str, str]:
    if {*ranks} == {*range(min(ranks), _MOST_AXES + 1)}:
        return "rank", f"x has {min(ranks)} or more axes"
    words = either([f"x has {rank} axes" for rank in sorted(ranks)])
    return "rank", words.replace("has 1 axes", "has 1 axis")


RANK_FEATURE = Feature(
    lambda case: min(len(case.shape), _MOST_AXES),
    *_variation(RANK, range(1, _MOST_AXES + 1)),
    _describe_ranks,
)
_MASK = Feature(
    lambda case: min(MASK.index(case), 1),
    *_variation(MASK, [*MASK.levels[0].values, *MASK.levels[1].values]),
    lambda given: (
        ("", "") if len(given) > 1
        else (MASK.cause, MASK.words) if 1 in given
        else (USUAL_CALL, MASK.levels[0].words)
    ),
)  # fmt: skip


class _Real(NamedTuple):
    """What a mask leaves."""

    one_value: bool
    empty_group: bool = False
    empty_channel: bool = False


@lru_cache(maxsize=1024)
def _real(case: Case) -> _Real:
    if case.mask == "none" or not case.size:
        return _Real(case.size > 0 and extent(case)[1] == 1 and not case.inference)
    mask = fill(case).arrays["mask"]
    counts = Matrix(case).from_array(mask).sum(1)
    spatial = {*range(1, mask.ndim)} - {case.channel_axis % mask.ndim}
    one_value = 1 in counts and not case.inference
    return _Real(one_value, 0 in counts, not mask.any(tuple(spatial)).all())


def _degenerate(field: str, words: str) -> Feature:
    """Read from the mask itself: a pattern that leaves one value may empty a channel too."""

    def put(case: Case, pattern: str) -> Case:
        case = DEGENERACY.removed(case) if extent(case)[1] == 1 else case
        return case if case.mask == "none" else MASK.at(case, pattern)

    return Feature(
        lambda case: getattr(_real(case), field),
        put,
        _variation(MASK)[1],
        lambda values: (field.replace("_", "-"), words * (False not in values)),
        hides=[True],
    )


def _twins(case: Case) -> list[int]:
    """The other axes that are as long as one along which the parameters lie."""
    own = {
        axis % len(case.shape) for axis in (case.axes if case.over_axes else [case.channel_axis])
    }
    sizes = {case.shape[axis] for axis in own} - {0, 1}
    return [axis for axis, size in enumerate(case.shape) if size in sizes and axis not in own]


def _without_twins(case: Case, step: int) -> Case:
    for axis in _twins(case):
        case = resized(case, axis, case.shape[axis] + step)
    return case


def _describe_long_axes(counts: Collection[int]) -> tuple[str, str]:
    return "rank", f"x has {min(counts)} or more axes longer than 1" * (min(counts) > 2)


def _with_axis_flipped(case: Case, axis: int) -> Case:
    axis %= len(case.shape)
    return resized(case, axis, 3 if case.shape[axis] == 1 else 1)


def _with_squareness(case: Case, is_wanted: bool) -> Case:
    if is_wanted or not is_square(case):
        return squared(case)
    side = case.shape[image_axes(case)[0]]
    return with_sides(case, *((side, side + 2) if side % 2 else (side // 2, 2 * side)))


# Many faults of axes and strides do not show along an axis of size 1.
LONG_AXES = Feature(
    lambda case: sum(size > 1 for size in case.shape),
    _with_axis_flipped,
    range(4),
    _describe_long_axes,
)
_SAME_SIZE = Feature(
    lambda case: bool(_twins(case)),
    _without_twins,
    (1, 2, 4),
    lambda values: ("equal-axes", "another axis is as long as the weight" * (False not in values)),
)
SQUARE = Feature(
    is_square,
    _with_squareness,
    (False, True),
    lambda values: ("square", "x is a batch of square images" * (False not in values)),
)
_ONE_VALUE = _degenerate("one_value", "a group has one value")
_EMPTY_GROUP = _degenerate("empty_group", "a group is wholly masked out")
_EMPTY_CHANNEL = _degenerate("empty_channel", "a channel of an example is wholly masked out")
