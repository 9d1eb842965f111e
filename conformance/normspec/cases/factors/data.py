"""Factors of the values of x and dy, and of ε."""

from normspec.cases.case import USUAL, Case
from normspec.cases.factor import Factor, Level, setting
from normspec.cases.values import ESSENTIAL

_ORDINARY = ("normal", "uneven", "sparse", "peaks", "ramp", "zeros")
_IN_TURN = ("assorted", "uneven")
_LEANING = ("offset", "constant", "almost-constant")

# From mild to the hardest that the bound's domain admits: for float16, bfloat16, float32, float64.
_RANGES = {
    "offset": ((3, 1e3), (3, 200), (10, 1e5), (1e3, 1e12)),
    "almost-constant": ((256, 1024), (32, 128), (256, 4096), (1e6, 1e9)),
    "constant": ((1, 3e3),) * 4,
    "extremes": ((300, 6e4), (1e5, 1e15), (1e5, 1e15), (1e30, 1e140)),
    "tiny": ((1e-4, 2e-6), (1e-4, 1e-13), (1e-4, 1e-13), (1e-4, 1e-13)),
    "near-eps": ((3, 0.1),) * 4,
}


def hard(case: Case, data: str, hardness: float) -> Case:
    """The case with this kind of data, as hard as asked from 0 to 1."""
    if data not in _RANGES:
        return case.but(data=data)
    mild, hardest = _RANGES[data][("float16", "bfloat16", "float32", "float64").index(case.dtype)]
    amount = float(f"{mild * (hardest / mild) ** hardness:.3g}")
    match data:
        case "offset" | "almost-constant":
            return case.but(data=data, offset=amount, scale=1.0 if data == "offset" else 200.0)
        case "tiny":
            return case.but(data="normal", scale=amount, eps=float(f"{amount**2 / 400:.1g}"))
        case "near-eps":
            return case.but(data="normal", scale=float(f"{amount * case.eps**0.5:.3g}"))
    return case.but(data=data, scale=amount)


def _kind(case: Case) -> str:
    if case.data == "normal" and case.scale < 0.1:
        return "tiny" if case.scale**2 > 100 * case.eps else "near-eps"
    return case.data


ACCURACY_CLAUSES = ("accuracy.inference", "accuracy.range", "accuracy.offset", "accuracy.bound")


def _accuracy_clause(case: Case) -> str:
    """The clause for a y that weak arithmetic has made wrong."""
    if case.inference:
        return "accuracy.inference"
    if _kind(case) in ("extremes", "tiny"):
        return "accuracy.range"
    return "accuracy.offset" if case.data in _LEANING else "accuracy.bound"


def _ordinary_data(case: Case) -> Case:
    if _kind(case) == "tiny":
        return _ordinary_eps(case)
    if case.data in _ORDINARY and case.scale <= USUAL.scale:
        return case
    return case.but(data="uneven", scale=USUAL.scale, offset=0.0)


def _ordinary_eps(case: Case) -> Case:
    data = "normal" if case.data == "zeros" else case.data
    running = "random" if case.running == "wild" else case.running
    return case.but(eps=USUAL.eps, scale=USUAL.scale, data=data, running=running)


def _scaled_down(case: Case) -> Case:
    return case.but(scale=case.scale / 32) if case.dtype == "float16" and case.size > 256 else case


_ACCURACY = {"running": "accuracy.running", "gradient": "accuracy.gradient"}
_CONSTANT = {"cause": "constant-group", "instead": setting(data="normal"), "apart": True}

NON_FINITE = Factor(
    "non_finite",
    (Level([False]), Level([True], apart=True)),
    clause="batch.non-finite",
    running="batch.non-finite",
    words="x holds a NaN or an infinity",
    cause="non-finite",
    applies=lambda case: not case.backward,
    free=True,
    read=lambda case: case.data == "non-finite",
    put=lambda case, there, _: case.but(data="non-finite") if there else case,
    remove=lambda case: case.but(data="normal") if case.data == "non-finite" else case,
)
DATA = Factor(
    "data",
    (
        Level(["uneven"]),
        Level(["assorted"], "x mixes large means, large values and variances near ε", weight=1),
        Level(["normal", "spiky", "mixed"], "x is random"),
        Level(["near-eps"], "the variance is near ε"),
        Level(["offset", "almost-constant"], "the mean is large"),
        Level(["extremes"], "x is very large"),
        Level(["tiny"], "x is very small"),
        Level(["zeros", "constant"], "a group is constant", **_CONSTANT),  # type: ignore[arg-type]
    ),
    clause=_accuracy_clause,
    **_ACCURACY,  # type: ignore[arg-type]
    unless={"non_finite": True},
    free=True,
    read=_kind,
    put=hard,
    remove=_ordinary_data,
    shrinks=False,
)
# A case of fewer groups than there are distributions has only some of them.
FIRST = Factor(
    "first_distribution",
    [Level([first], weight=0.3) for first in range(ESSENTIAL)],
    free=True,
    read=lambda case: int(case.offset) if case.data in _IN_TURN else 0,
    put=lambda case, first, _: case.but(offset=float(first)) if case.data in _IN_TURN else case,
    remove=lambda case: case,
    shrinks=False,
)
EPS = Factor(
    "eps",
    (
        Level([USUAL.eps]),
        # No framework's default, so that a fixed ε shows.
        Level([3e-4, 2e-3, 7e-5], "ε is unusual", weight=1),
        Level([1e-6, 7e-8, 1e-8, 1e-12], "ε is small"),
        Level([0.01, 0.5, 10.0], "ε is large"),
    ),
    clause="eps.value",
    free=True,
    remove=_ordinary_eps,
)
DY = Factor(
    "dy",
    (
        Level(["random"]),
        Level(["sparse"], "dy is sparse", weight=1),
        Level(["aligned"], "the sums of dy do not cancel", weight=0.2),
        Level(["spread"], "dy is mostly 0"),
        Level(["large"], "dy is large"),
    ),
    applies=lambda case: case.backward,
    # The spec does not guard dy · weight against overflow on the way.
    unless={"parameter_values": "wild"},
    free=True,
    remove=lambda case: case,
)
X_ZEROS = Factor(
    "x_zeros",
    (Level([False], weight=0.3), Level([True], weight=0.5)),
    words="x holds exact zeros",
    cause="exact-zeros",
    free=True,
)
DY_ZEROS = Factor(
    "dy_zeros",
    (Level([False], weight=0.3), Level([True], weight=0.5)),
    words="dy holds exact zeros",
    cause="exact-zeros",
    applies=lambda case: case.backward,
    free=True,
    read=lambda case: case.dy_zeros or case.dy == "spread",
    remove=lambda case: case.but(dy_zeros=False, dy="sparse" if case.dy == "spread" else case.dy),
)
PEAK = Factor(
    "peak",
    (
        Level(["none"], weight=0.1),
        Level(["last", "-last"], "the largest magnitude comes last", 1),
        Level(["first", "-first"], "the largest magnitude comes first", 0.1),
        Level(["inner", "-inner"], "one magnitude is far the largest", 0.2),
        Level(["each", "-each"], "every group has a peak of its own"),
    ),
    clause=_accuracy_clause,
    running="accuracy.running",
    applies=lambda case: not case.backward,
    needs=frozenset({"maxima"}),
    unless={"non_finite": True, "data": "zeros"},
    free=True,
)
FACTORS = (PEAK, NON_FINITE, X_ZEROS, DY_ZEROS, DATA, FIRST, DY)
OF_SCALE = (
    EPS,
    # Scaling x by a power of two changes nothing but the weight of ε.
    Factor("scale", clause="eps.value", remove=setting(scale=128.0), aside=True),
    # Even ordinary values overflow a long sum in float16.
    Factor("range", clause="accuracy.range", **_ACCURACY, remove=_scaled_down, aside=True),  # type: ignore[arg-type]
)
