"""Factors of the optional keywords of a fused kernel, from the last stage back to the first.

The first level of each is its absence. A function that must be given the keyword gets a neutral
value there.
"""

from collections.abc import Hashable
from typing import Any

from normspec.cases.case import Case
from normspec.cases.factor import Factor, Level
from normspec_adapters import operators
from normspec_adapters.operators import SLOTS

_GRADIENT = "fused.gradient"


def _stage(keyword: str, noun: str, clause: str, *levels: Level, **more: Any) -> Factor:
    """`levels` are those at which the keyword is given."""
    field = (SLOTS[keyword].needs if keyword in SLOTS else "") or keyword

    def read(case: Case) -> Hashable:
        return getattr(case, field) if keyword in case.keywords else "none"

    absent = Level(["none"], f"there is no {noun}", 0.45, needs=f"no {keyword}")
    usual: dict[str, Any] = {
        "words": f"there is {'an' if noun[0] in 'aeiou' else 'a'} {noun}",
        "cause": keyword.replace("_", "-"),
        "gradient": _GRADIENT,
        "read": read,
    }
    return Factor(field, (absent, *levels), clause, needs=frozenset({keyword}), **usual | more)


def _named(keyword: str, weights: dict[str, float], clause: str = "") -> list[Level]:
    return [Level([name], f"{keyword} is {name}", weights[name], clause) for name in weights]


def _with_out_dtype(case: Case, dtype: str, _: float) -> Case:
    # Some libraries have float64 only while x has it.
    return case.but(out_dtype=case.dtype if dtype == "float64" else dtype)


def _borrowed(name: str, clause: str, words: str) -> Factor:
    """An argument that the plain operator lacks. Its own factors vary it, and this removes it."""

    def remove(case: Case) -> Case:
        return case.but(borrows=tuple(each for each in case.borrows if each != name))

    def applies(case: Case) -> bool:
        return name in case.borrows and not {"bias", "running_mean"}.isdisjoint(
            operators.OPERATORS[case.op].borrows
        )

    return Factor(
        f"borrowed {name}", (), clause, clause, clause, words, applies=applies, remove=remove
    )


OUT = _stage(
    "out", "`out`", "fused.buffer", Level(["given"], weight=1), words="`out` is given", free=True
)
Y_SCALE = _stage(
    "y_scale",
    "given y_scale",
    "fused.quantise",
    Level(["fitting"], "y takes much of its range", 0.5),
    Level(["clipping"], "y saturates", 0.7),
    Level(["coarse"], "y is small beside y_scale"),
    unless={"out_dtype": "none"},
)
OUT_DTYPE = _stage(
    "out_dtype",
    "out_dtype",
    "fused.dtype",
    *_named("out_dtype", {"float8_e4m3fn": 1, "int8": 0.7, "float8_e5m2": 0.3}, "fused.quantise"),
    *_named("out_dtype", {"float32": 0.3, "bfloat16": 0.2, "float16": 0.1, "float64": 0}),
    put=_with_out_dtype,
)
GATE = _stage(
    "gate",
    "gate",
    "fused.gate",
    Level(["random"], "the gate is ordinary", 1),
    Level(["wild"], "the gate is 0 or far from it", 0.1),
)
ACTIVATION = _stage(
    "activation",
    "activation",
    "fused.activate",
    *_named("activation", {"silu": 0.5, "relu": 0.4, "gelu": 0.4, "gelu_tanh": 0.4}),
)
MODULATION = Factor(
    "modulation",
    (
        Level(["example"], "each example has its own scale and shift", 1),
        Level(["element"], "each element has its own scale and shift", 0.3),
        Level(["shared"], "all examples share a scale and shift", 0.3),
    ),
    clause="fused.modulate",
    gradient=_GRADIENT,
    cause="modulation",
    needs=frozenset({"modulation"}),
    read=lambda case: case.modulation if {"scale", "shift"} & {*case.keywords} else "example",
)
SHIFT = _stage("shift", "shift", "fused.modulate", Level(["random"], weight=1))
SCALE = _stage("scale", "scale", "fused.modulate", Level(["random"], weight=1))
SAVED = Factor(
    "saved",
    (
        Level([()], "it is given no output of the forward", 0.45, needs="no saved"),
        Level([operators.SAVED], weight=1),
    ),
    gradient="fused.saved",
    words="it is given outputs of the forward",
    cause="saved",
    needs=frozenset({"saved"}),
    read=lambda case: operators.SAVED if case.saved else (),
)
DSUM = _stage(
    "dsum",
    "dsum",
    "",
    Level(["random"], weight=1),
    gradient="fused.dsum",
    words="dsum is given",
    unless={"residual": "none"},
)
WIDE_RESIDUAL = Factor(
    "wide_residual",
    (
        Level([False], "there is no float32 residual beside 16-bit x", 0.45),
        Level([True], weight=0.7),
    ),
    clause="fused.residual",
    gradient="fused.dsum",
    words="the residual is float32 and x has 16 bits",
    cause="wide-residual",
    applies=lambda case: case.narrow,
    needs=frozenset({"residual"}),
    unless={"residual": "none"},
    read=lambda case: case.wide_residual and "residual" in case.keywords,
)
RESIDUAL = _stage(
    "residual",
    "residual",
    "fused.residual",
    Level(["exact"], "x + residual is exact", 1),
    Level(["random"], "x + residual is inexact", 0.6),
    gradient="fused.dsum",
)
HEADS = Factor(
    "heads",
    (Level([False], "all heads share the weight", 0.45), Level([True], weight=1)),
    clause="fused.heads",
    gradient="fused.heads",
    words="each head has its own weight",
    cause="heads",
    applies=lambda case: case.over_axes,
    needs=frozenset({"heads", "parameters"}),
    read=lambda case: case.per_head,
)
WHEN_REQUIRED = {
    Y_SCALE: ("y_scale is a power of two", "y_scale is no power of two"),
    GATE: ("SiLU(gate) is 1", "SiLU(gate) is not 1"),
    SHIFT: ("the shift is 0", "the shift is not 0"),
    SCALE: ("the scale is 0", "the scale is not 0"),
    DSUM: ("dsum is 0", "dsum is not 0"),
    RESIDUAL: ("the residual is 0", "the residual is not 0"),
}
"""The words for the first level and for the others, where a function insists on the keyword."""
FACTORS = (
    *(OUT, Y_SCALE, OUT_DTYPE, GATE, ACTIVATION, MODULATION, SHIFT, SCALE),
    *(SAVED, DSUM, WIDE_RESIDUAL, RESIDUAL, HEADS),
    _borrowed("bias", "fused.bias", "RMSNorm has a bias"),
    _borrowed("running", "fused.running", "InstanceNorm has running statistics"),
)
