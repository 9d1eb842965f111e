"""Factors of how each array lies in memory."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from normspec.cases.case import Case
from normspec.cases.factor import SAME, Factor, Level, taking
from normspec.cases.geometry import shape_of
from normspec_adapters.layouts import UNIT_STRIDES, Layout, place
from normspec_adapters.operators import SLOTS

_GAPS = ("padded", "narrowed", "sliced", "swapped")
_STEPS = ("stepped", "transposed")
_REPEATING = ("broadcast", "expanded")
_UNIT = tuple(UNIT_STRIDES)
_STAGES = "fused.strides"


@lru_cache(maxsize=256)
def _in_effect(shape: tuple[int, ...], layout: Layout) -> Layout:
    """Many layouts of a small shape, such as a transposed vector, are contiguous after all."""
    if layout in _UNIT:
        return layout if 1 in shape else "contiguous"
    strides, dense = (place(shape, each).strides for each in (layout, "contiguous"))
    same = all(size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True))
    if same and layout not in ("offset", "inset"):
        return "contiguous" if strides == dense else "unit-odd"
    return "transposed" if layout == "swapped" and strides[-1] != 1 else layout


def _layout(
    array: str,
    field: str,
    noun: str,
    clause: str,
    weights: Sequence[tuple[Sequence[str], float]],
) -> Factor:
    """The factor of one array's layout. `weights` has its levels but the first and the last."""

    def read(case: Case) -> Layout:
        layout = case.layout(array) if array in case.inputs else "contiguous"
        return layout if layout == "contiguous" else _in_effect(shape_of(case, array), layout)

    def compacted(case: Case) -> Case:
        if case.layout(array) == "contiguous":
            return case
        copied = case.layout(array) in _REPEATING  # so that the values stay the same
        return case.but(**{field: f"{case.layout(array)}-copy" if copied else "contiguous"})

    def level(values: Sequence[Any], weight: float) -> Level:
        if "offset" in values:
            return Level(values, f"{noun} does not start its buffer", weight, cause=cause)
        if values is _UNIT:
            words = f"{noun} has an unusual stride on an axis of size 1"
            return Level(values, words, weight, cause=cause)
        needs = "negative strides" * ("reversed" in values)
        return Level(values, f"{noun} is {' or '.join(values)}", weight, needs=needs)

    slot, weights = SLOTS[array], [*weights, (_UNIT, 0.0)]
    cause = "parameter-layout" if slot.per == "parameter" else f"{array}-layout"
    needs = {"mask": "mask", "running": "running", "weight": "parameters", "bias": "parameters"}
    is_optional = clause == _STAGES
    return Factor(
        field,
        (Level(["contiguous"], f"{noun} is contiguous", 0.15), *(level(*each) for each in weights)),
        clause=clause,
        running=SAME,
        gradient=clause if is_optional else "memory.gradient-strides",
        words=f"{noun} is not contiguous",
        cause=cause,
        applies=(lambda _: True) if is_optional else taking(array),
        needs=frozenset({"strides", array if is_optional else needs.get(slot.needs, "strides")}),
        unless={"call": "dense" if is_optional else "plain", slot.needs: "none"},
        free=True,
        read=read,
        remove=compacted,
    )


_OF_X = [
    (_GAPS, 1.5),
    (["stepped"], 1.2),
    (["transposed"], 1.1),
    (["offset"], 1.4),
    (["channels-last"], 0.4),
]
_OF_PARAMETERS = [(["stepped"], 1.0), (["offset"], 0.1), (["transposed", "padded"], 0.0)]
_RARE = [(["reversed"], 0.0), (_REPEATING, 0.0)]
_PARAMETERS = "memory.parameter-strides"

FACTORS = (
    _layout(
        "dy",
        "dy_layout",
        "dy",
        "memory.gradient-strides",
        [
            (_GAPS, 0.7),
            (_STEPS, 0.7),
            (["offset"], 0.2),
            (["channels-last"], 0.3),
            (_REPEATING, 0.5),
            (["reversed"], 0.0),
        ],
    ),
    _layout(
        "mask",
        "mask_layout",
        "the mask",
        "memory.mask-strides",
        [
            ((*_GAPS, *_STEPS), 0.5),
            (["offset", "channels-last"], 0.0),
            (["reversed"], 0.0),
            (["broadcast"], 0.2),
        ],
    ),
    # Running statistics with a stride of 0 could not be updated in place.
    _layout(
        "running_mean",
        "running_layout",
        "a running statistic",
        _PARAMETERS,
        [*_OF_PARAMETERS[:2], _RARE[0]],
    ),
    _layout("bias", "bias_layout", "the bias", _PARAMETERS, [*_OF_PARAMETERS, *_RARE]),
    _layout("weight", "parameter_layout", "the weight", _PARAMETERS, [*_OF_PARAMETERS, *_RARE]),
    _layout(
        "x", "x_layout", "x", "memory.strides", [*_OF_X, (["reversed"], 0.0), (["broadcast"], 0.0)]
    ),
)

_OF_STAGES = [(_GAPS, 0.5), (_STEPS, 0.3), (["offset"], 0.2), (["channels-last"], 0.0), _RARE[0]]
OF_STAGES = (
    _layout("out", "out_layout", "out", _STAGES, _OF_STAGES),
    *(
        _layout(array, f"{SLOTS[array].needs}_layout", noun, _STAGES, [*_OF_STAGES, _RARE[1]])
        for array, noun in (
            ("dsum", "dsum"),
            ("gate", "the gate"),
            ("shift", "the shift"),
            ("scale", "the scale"),
            ("residual", "the residual"),
        )
    ),
)
