"""Factors of the optional arguments, of the mode, and of the calls that follow."""

from normspec.cases.case import Case
from normspec.cases.factor import SAME, Factor, Level, setting, taking
from normspec_adapters.operators import SLOTS

MIXED = "affine.mixed-dtype"
_PARAMETERS, _RUNNING = frozenset({"parameters"}), frozenset({"running"})


def _optional(
    name: str, array: str, what: str, clause: str, needs: frozenset[str], **unless: str
) -> Factor:
    """The factor of an argument that can be None."""
    return Factor(
        name,
        (Level(["random"], f"{what} given", 0.9), Level(["none"], weight=1)),
        clause=clause,
        shrinks=False,
        gradient=clause if needs is _PARAMETERS else "",
        words=f"{what} None",
        cause="none-argument",
        applies=taking(array),
        needs=needs,
        unless=unless,
    )


def _with_values(case: Case, kind: str, _: float) -> Case:
    return case.but(**{SLOTS[n].needs: kind for n in case.inputs if SLOTS[n].per == "parameter"})


def _frozen(case: Case) -> tuple[str, ...]:
    return tuple(name for name in case.differentiable if name not in case.wanted)


STEPS = Factor(
    "steps",
    (
        Level([()], weight=1),
        Level([("overwrite",)], "the arrays were used before", weight=1, cost=1),
    ),
    clause="formula.definition",
    running="running.steps",
    words="it follows a call on arrays of the same shapes",
    cause="earlier-call",
    needs=frozenset({"state"}),
    free=True,
    read=lambda case: ("overwrite",) if case.steps else (),
)
MASK = Factor(
    "mask",
    (
        Level(["none"], "there is no mask", 0.45),
        Level(["lengths", "random", "leading"], weight=1, cost=0.3),
        Level(["all"], "the mask hides nothing"),
        Level(
            ["one"],
            "a group has one value",
            cause="one-value",
            apart=True,
        ),
        Level(
            ["empty-group", "nothing"],
            "a group is wholly masked out",
            cause="empty-group",
            apart=True,
        ),
    ),
    clause="mask.statistics",
    running="mask.running",
    gradient="gradient.mask",
    words="there is a mask",
    cause="mask",
    needs=frozenset({"mask"}),
    unless={"call": "plain"},
)
PADDING = Factor(
    "padding",
    (Level(["large", "zero"], weight=0.2), Level(["nan", "inf"], weight=0.5)),
    clause="mask.padding",
    running="mask.running",
    gradient="gradient.mask",
    words="the padding holds a NaN or an infinity",
    cause="non-finite-padding",
    needs=frozenset({"mask"}),
    unless={"mask": "none"},
    free=True,
)
WIDE_PARAMETERS = Factor(
    "wide_parameters",
    (Level([False], "the parameters have 16 bits", 0.45), Level([True], weight=1)),
    clause=MIXED,
    gradient=MIXED,
    words="the parameters are float32 and x has 16 bits",
    cause="mixed-dtype",
    applies=lambda case: case.narrow,
    needs=_PARAMETERS,
    read=lambda case: (
        case.wide_parameters and any(SLOTS[n].per == "parameter" for n in case.inputs)
    ),
)
WEIGHT = _optional("weight", "weight", "weight is", "affine.optional", _PARAMETERS, call="plain")
# Many models have no bias, so a fast path serves them too.
BIAS = _optional("bias", "bias", "bias is", "affine.optional", _PARAMETERS)
RUNNING = _optional(
    "running", "running_mean", "the running statistics are", "running.optional", _RUNNING
)
MOMENTUM = Factor(
    "momentum",
    (
        Level([0.25, 0.625, 0.9]),
        Level([0.1, 0.01, 0.99], "momentum is near 0 or 1"),
        Level([0.0, 1.0], "momentum is 0 or 1", cause="edge-momentum", apart=True),
    ),
    applies=taking("momentum"),
    needs=_RUNNING,
    unless={"running": "none", "training": False},
    free=True,
)
TRAINING = Factor(
    "training",
    (Level([True], "BatchNorm is in training", 1), Level([False], weight=1)),
    clause="running.inference",
    running=SAME,
    gradient="gradient.inference",
    words="BatchNorm is in inference",
    cause="inference",
    applies=taking("training"),
    needs=_RUNNING,
    unless={"running": "none"},
)
PARAMETER_VALUES = Factor(
    "parameter_values",
    (
        Level(["neutral"], apart=True),
        Level(["part-neutral", "random"], weight=1),
        Level(["wild"], "a weight is zero, tiny or large", cause="odd-weight", instead="random"),
    ),
    clause="affine.elementwise",
    needs=_PARAMETERS,
    free=True,
    read=lambda case: next(
        (getattr(case, n) for n in ("weight", "bias") if n in case.inputs), "random"
    ),
    put=_with_values,
    remove=lambda case: _with_values(case, "neutral", 0).but(running=case.running),
)
FROZEN = Factor(
    "frozen",
    (
        Level([()], "every input needs a gradient", 0.45),
        Level(
            [("x",), ("x", "weight"), ("x", "bias")],
            "x needs no gradient",
            0.03,
            cause="frozen-x",
        ),
        Level(
            [("weight",), ("weight", "bias"), ("bias",)],
            "x needs a gradient and some parameter does not",
            0.03,
        ),
    ),
    words="some input needs no gradient",
    cause="frozen-input",
    applies=lambda case: case.backward,
    needs=frozenset({"autodiff", "parameters"}),
    unless={"call": "plain", "weight": "none"},
    read=_frozen,
)
# By autodiff a backward case gives y too, from a forward that may be other code.
DIFFERENTIATED = Factor(
    "differentiated",
    words="a gradient is taken",
    cause="differentiated",
    applies=lambda case: case.backward,
    remove=setting(dy="none", dy_layout="contiguous", dy_zeros=False, frozen=()),
)
# Dense arrays, a weight and no mask: every kernel's fast path.
CALL = Factor(
    "call",
    (
        Level(["varied"], weight=0.1),
        Level(["plain", "dense"], "the call is plain", weight=2, cost=0.5),
        Level(["plain"], "only the arrays of its stages are views", weight=1, needs="stage arrays"),
    ),
    free=True,
    read=lambda _: None,  # It follows from the others, and from what the backend takes.
    put=lambda case, *_: case,
)
FACTORS = (FROZEN, PADDING, MASK, WIDE_PARAMETERS, WEIGHT, BIAS, RUNNING, MOMENTUM, CALL)
