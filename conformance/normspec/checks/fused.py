"""The checks of the clauses about fused kernels."""

from collections.abc import Iterator
from typing import Any

from normspec.cases.case import NEUTRAL, Case
from normspec.cases.factors.structure import DEGENERACY, RANK
from normspec.cases.geometry import plain
from normspec.checks import pinned, procedures
from normspec.checks.check import Check, Pinned, varying
from normspec.oracle.outcome import Subject
from normspec_adapters.operators import OPERATORS, SAVED
from normspec_reference.activations import ACTIVATIONS
from normspec_reference.store import EIGHT_BITS

_BACKWARD: tuple[Subject, ...] = ("dx", "parameters", "stages")
_MODULATIONS: list[dict[str, Any]] = [
    {"adaptive_scale": "random", "adaptive_shift": "random"},
    {"adaptive_scale": "random"},
    {"adaptive_shift": "random"},
]
_ACTIVATED = [{"activation": name} for name in ACTIVATIONS]
_GATED = [{"gate": "random"}, {"gate": "wild"}]
_RESIDUALS = [{"residual": "exact"}, {"residual": "random"}]


def _borrows(name: str) -> Any:
    return lambda case: name in OPERATORS[case.op].borrows


def _with_examples(case: Case) -> Case:
    """With an axis between the batch and the parameters', along which a scale is broadcast."""
    return case.but(shape=(3, 2, 16)) if case.over_axes else case.but(shape=(3, 4, 4))


def _added(**always: Any) -> Pinned:
    def cases(case: Case) -> Iterator[Case]:
        yield from varying(*_RESIDUALS, **always)(case)
        yield from [case.but(residual="random", wide_residual=True, **always)] * case.narrow
        # Only an exact sum leaves a large mean within the bound's domain.
        yield pinned.leaning(case)[0].but(residual="exact", **always)

    return cases


def _sum_gradients(case: Case) -> Iterator[Case]:
    yield from _added(dy="random", dsum="random")(case)
    yield case.but(residual="exact", dy="random")


def _statistics(case: Case) -> Iterator[Case]:
    # Where ε matters, and where the groups could be listed in another order.
    yield from (case, case.but(**pinned.near(1e-3)), RANK.at(plain(case, 6, 20), 4))


def _from_saved(case: Case) -> Iterator[Case]:
    case = case.but(dy="random", saved=SAVED)
    yield from (case, case.but(dy="aligned", **pinned.near(1e-3)), case.but(residual="random"))


def _modulated(case: Case) -> Iterator[Case]:
    yield from varying(*_MODULATIONS)(_with_examples(case))
    yield from varying({"modulation": "shared"}, {"modulation": "element"}, **_MODULATIONS[0])(case)


def _stage_gradients(case: Case) -> Iterator[Case]:
    each = (_GATED[0], _MODULATIONS[0], *_ACTIVATED, *_MODULATIONS[1:], _GATED[1])
    yield from varying(*each, dy="random")(_with_examples(case))


def _other_dtypes(case: Case) -> Iterator[Case]:
    for dtype in dict.fromkeys(["float32", "bfloat16", "float16", case.dtype]):
        yield pinned.pairs(case).but(out_dtype=dtype)


def _quantised(case: Case) -> Iterator[Case]:
    for scale in ("clipping", "none", "fitting", "coarse"):
        yield from (_in_blocks(case).but(out_dtype=each, y_scale=scale) for each in EIGHT_BITS)
    # Under a computed scale, only values far below a peak are subnormal.
    yield from (
        _in_blocks(case).but(out_dtype=each, data="peaks", **NEUTRAL) for each in EIGHT_BITS
    )


def _in_blocks(case: Case) -> Case:
    """Wide enough for several of any usual block, and with a tail after any block of groups."""
    return plain(case, 35, 256)


def _peaked(case: Case, y_scale: str) -> Iterator[Case]:
    """The largest magnitude at each end of the call, and at every position of a group."""
    for dtype in EIGHT_BITS:
        stored = case.but(out_dtype=dtype, y_scale=y_scale, bias="neutral")
        yield from (_in_blocks(stored).but(peak=peak) for peak in ("last", "-last", "first"))
        ragged = plain(stored, 77, 77).but(weight="neutral")
        yield from (ragged.but(peak=peak) for peak in ("each", "-each"))


def _computed_scales(case: Case) -> Iterator[Case]:
    case = _in_blocks(case).but(bias="neutral")
    # Groups and blocks of very different sizes, and of zeros.
    negative = {"data": "dips", "weight": "neutral", "peak": "-last"}
    for changes in (negative, {"data": "zeros"}, {"data": "mixed", "weight": "wild"}):
        yield from (case.but(out_dtype=dtype, **changes) for dtype in EIGHT_BITS)
    yield from _peaked(case, "none")


def _maxima(case: Case) -> Iterator[Case]:
    yield from (case, case.but(data="dips", **NEUTRAL))
    for scale in ("clipping", "none"):
        yield from _peaked(case, scale)


def _buffers(case: Case) -> Iterator[Case]:
    # An odd size leaves a tail.
    yield from varying({}, {"out_layout": "inset"}, out="given")(plain(case, 6, 13))


def _views(case: Case) -> Iterator[Case]:
    case, both = RANK.at(plain(case, 6, 20), 4), {"dy": "random", "residual": "exact"}
    for layout in ("stepped", "padded"):
        yield case.but(residual="exact", residual_layout=layout)
        yield case.but(gate="random", gate_layout=layout)
        yield case.but(out="given", out_layout=layout)
        yield case.but(adaptive_scale="random", adaptive_scale_layout=layout)
        yield case.but(adaptive_shift="random", adaptive_shift_layout=layout)
        yield case.but(dsum="random", dsum_layout=layout, **both)


def _heads(case: Case) -> Iterator[Case]:
    case = case.but(shape=(3, 4, 16), heads=True)
    yield from (
        case,
        case.but(dy="random"),
        case.but(shape=(2, 2, 1)),
        case.but(shape=(2, 3, 5, 8)),
    )


def _running(case: Case) -> Iterator[Case]:
    case = case.but(borrows=("running",))
    yield from (case, case.but(training=False), case.but(training=False, dy="random"))
    # With nothing old left, anything that is added to the variance shows.
    yield case.but(data="zeros", momentum=1.0, running="neutral", eps=0.01)
    yield pinned.pairs(case).but(momentum=0.625)
    yield DEGENERACY.at(case, "empty")


def showing_order(case: Case) -> Case:
    """Many values of h, and no bias whose own rounding would hide theirs."""
    return plain(case, 32, 64).but(bias="neutral")


def _ordered(case: Case) -> Iterator[Case]:
    if case.narrow:
        yield from varying({}, {"bias": "none"}, {"bias": "random"})(showing_order(case))


# fmt: off
CHECKS = (
    Check("fused.residual", _added()),
    Check("fused.sum", _added(), about=("sum",), without="it returns no `sum`"),
    Check("fused.dsum", _sum_gradients, about=_BACKWARD),
    Check("fused.statistics", _statistics, about=("statistics",),
          without="it returns no `mean` or `rstd`"),
    Check("fused.wide-statistics", varying(), about=("statistics",),
          procedure=procedures.wide_statistics, without="it returns no `mean` or `rstd`"),
    Check("fused.saved", _from_saved, about=_BACKWARD),
    Check("fused.modulate", _modulated),
    Check("fused.activate", varying(*_ACTIVATED)),
    Check("fused.gate", varying(*_GATED)),
    Check("fused.gradient", _stage_gradients, about=_BACKWARD),
    Check("fused.dtype", _other_dtypes, about=("y", "dtype")),
    Check("fused.quantise", _quantised, about=("y", "dtype")),
    Check("fused.scale", _computed_scales, about=("y_scale",), without="it computes no scale"),
    Check("fused.amax", _maxima, about=("amax",), without="it returns no `amax`"),
    Check("fused.buffer", _buffers, about=("out", "y", "surroundings"),
          claims=("memory.surroundings",)),
    Check("fused.strides", _views, about=("y", "sum", *_BACKWARD)),
    Check("fused.bias", varying({}, {"bias": "wild"}, {"dy": "random"}, borrows=("bias",)),
          _borrows("bias"), about=("y", *_BACKWARD), claims=("affine",), needs=("parameters",)),
    Check("fused.heads", _heads, lambda case: case.over_axes, about=("y", *_BACKWARD),
          needs=("parameters",)),
    Check("fused.running", _running, _borrows("running_mean"), about=("y", "running", *_BACKWARD),
          needs=("running",)),
    Check("fused.rounding", _ordered, about=("order",),
          without="it concerns 16-bit x, and a declared order that later stages do not hide"),
)
# fmt: on
