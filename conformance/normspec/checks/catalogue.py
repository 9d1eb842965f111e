"""The check of each clause."""

from typing import Any

from normspec.cases.case import NEUTRAL, Case
from normspec.cases.factor import taking
from normspec.cases.geometry import plain
from normspec.checks import fused, giant, pinned, procedures, relations
from normspec.checks.check import Check, in_both_modes, varying
from normspec.checks.pinned import near
from normspec.oracle.outcome import Subject


def _centred(case: Case) -> bool:
    return case.operator.centred


def _alone(case: Case) -> list[Case]:
    """In a mode in which examples do not affect each other."""
    return [case.but(training=not case.operator.pools_batch)]


def _masked(*patterns: str, **always: Any) -> Any:
    return varying(*({"mask": pattern} for pattern in patterns), **always)


_AXES, _CHANNELS = taking("axes"), taking("channel_axis")
_RUNNING: dict[str, Any] = {"applies": taking("running_mean"), "needs": ("running",)}
_TRAINING: dict[str, Any] = _RUNNING | {"varies": "training"}
_PARAMETERS = ("parameters",)
_FORWARD: tuple[Subject, ...] = ("y", "running")
_BACKWARD: tuple[Subject, ...] = ("dx", "parameters")
_NAN = {"mask": "lengths", "padding": "nan"}

# fmt: off
_CHECKS = (
    Check("formula.definition", in_both_modes(varying(NEUTRAL, {}))),
    Check("formula.biased-variance", lambda case: [pinned.pairs(case)], _centred,
          varies="training"),
    Check("formula.rms-uncentred", varying({}, {"data": "offset", "offset": 3.0}),
          lambda case: not _centred(case)),
    Check("formula.shape-dtype", varying(), about=("dtype", "y")),
    Check("formula.shift-invariance", varying(), _centred, procedure=relations.shifted),
    Check("formula.constant-group", pinned.constant_groups, _centred,
          procedure=procedures.exactly_bias),

    Check("affine.elementwise", in_both_modes(varying({}, {"weight": "wild"}, {"bias": "wild"})),
          needs=_PARAMETERS),
    Check("affine.optional", pinned.absences, about=("y", "dx"), needs=_PARAMETERS),
    Check("affine.mixed-dtype", in_both_modes(pinned.mixed_dtypes),
          about=(*_FORWARD, "dtype", *_BACKWARD), needs=_PARAMETERS,
          without="it concerns 16-bit x"),

    Check("axes.rank", pinned.ranks, varies="rank"),
    Check("axes.trailing", pinned.over("trailing"), _AXES),
    Check("axes.any", pinned.over("scattered", "inner"), _AXES),
    Check("axes.order", pinned.over("unsorted"), _AXES, needs=_PARAMETERS),
    Check("axes.channel", pinned.over("last", "other"), _CHANNELS),
    Check("axes.groups", varying({}, {"shape": (2, 12, 5), "num_groups": 4}),
          taking("num_groups")),
    Check("axes.permutation", lambda case: [case, *pinned.cubes(case, (3, 4))],
          procedure=relations.reordered),
    Check("axes.invalid", pinned.invalid_axes, procedure=procedures.refusal),

    Check("eps.inside-sqrt", in_both_modes(varying(near(1e-5), near(0.01)))),
    Check("eps.value",
          in_both_modes(varying(near(3e-4), near(1e-5, 0.01), near(7e-8), near(10.0))),
          varies="eps"),
    Check("eps.precision", in_both_modes(pinned.narrow_eps)),
    Check("eps.zero", in_both_modes(varying({}, {"scale": 0.01}, eps=0.0))),
    Check("eps.negative", varying(eps=-1e-5), procedure=procedures.refusal),

    Check("mask.statistics", _masked("lengths", "random", "leading", "all", "one")),
    Check("mask.padding", in_both_modes(varying(_NAN, {"mask": "leading", "padding": "inf"})),
          procedure=relations.repadded),
    Check("mask.output", in_both_modes(varying(_NAN, {"mask": "random"})), about=("masked",),
          without="masked-out outputs are declared unspecified"),
    Check("mask.empty-group", _masked("empty-group", "nothing"), about=("y", "masked")),
    Check("mask.running", _masked("lengths", "empty-group", "nothing", "one", momentum=0.75),
          about=("running",), **_RUNNING),
    Check("mask.one-value", varying({}, {"scale": 1000.0}, mask="one", **NEUTRAL), _centred,
          procedure=procedures.exactly_bias),

    Check("batch.size-one", in_both_modes(pinned.degenerate("batch-of-one")), about=_FORWARD),
    Check("batch.single-value", pinned.single_values, about=_FORWARD,
          procedure=procedures.value_or_refusal),
    Check("batch.empty", in_both_modes(pinned.degenerate("empty")), about=_FORWARD),
    Check("batch.independence", _alone, procedure=relations.other_batch_mates),
    Check("batch.coupling", varying({}, {"shape": (71, 2, 3)}, data="uneven"),
          lambda case: case.operator.pools_batch, claims=("size",), varies="training"),
    Check("batch.non-finite", in_both_modes(varying(data="non-finite"))),
    Check("batch.bitwise", pinned.batch_sizes, procedure=relations.alone),
    Check("batch.repeatable", lambda case: [case, plain(case, 4, 5000), plain(case, 600, 32)],
          procedure=relations.repeated),

    Check("running.update",
          varying({"running": "neutral"}, *({"momentum": m} for m in (0.9, 0.0, 1.0))),
          about=("running",), **_TRAINING),
    Check("running.variance",
          lambda case: [pinned.pairs(case).but(momentum=0.625), case.but(**near(0.25))],
          about=("running",), **_TRAINING),
    # Under either convention one of these is slow, which is when a warm-up shows most.
    Check("running.steps",
          varying(*({"running": "neutral", "momentum": m} for m in (0.1, 0.9)), {}), about=_FORWARD,
          procedure=procedures.several_steps, **_TRAINING),
    Check("running.training", varying({}, {"running": "wild"}), **_TRAINING),
    Check("running.inference", varying({}, {"running": "wild", "eps": 0.01}, training=False),
          about=_FORWARD, **_RUNNING),
    Check("running.optional", varying(running="none"), **_RUNNING),

    Check("accuracy.bound", pinned.tight_pairs),
    Check("accuracy.offset", pinned.offsets),
    Check("accuracy.range", pinned.ranging, claims=("eps",)),
    Check("accuracy.long-sums", pinned.long_sums, claims=("size",)),
    Check("accuracy.rounding", pinned.rounding, about=("y", "dx"),
          procedure=procedures.rounded_to_nearest, without="it concerns 16-bit outputs"),
    Check("accuracy.inference", lambda case: pinned.hardest(case.but(training=False)), **_RUNNING),
    Check("accuracy.running", pinned.hardest, about=("running",), **_TRAINING),
    Check("accuracy.gradient", pinned.hard_gradients, about=_BACKWARD, claims=("size",)),
    Check("accuracy.tight", pinned.tight, procedure=procedures.tight_values),
    Check("accuracy.huge", pinned.huge, procedure=procedures.huge_values,
          without="the square of a float16 always fits the accumulator"),

    Check("gradient.input", pinned.gradients(("weight",), ("weight", "bias"), ("bias",)),
          about=("dx",)),
    Check("gradient.parameters", pinned.gradients(("x", "weight"), ("x",), ("x", "bias")),
          about=("parameters",), needs=_PARAMETERS),
    Check("gradient.degenerate", pinned.degenerate_gradients, about=_BACKWARD),
    Check("gradient.mask", varying({"mask": "random"}, _NAN, {"mask": "empty-group"}, dy="random"),
          about=(*_BACKWARD, "masked")),
    Check("gradient.inference", pinned.gradients(("x",), ("weight", "bias"), (), training=False),
          about=_BACKWARD, **_RUNNING),

    Check("memory.strides", pinned.views("x"), about=_FORWARD),
    Check("memory.parameter-strides", pinned.views("parameter"), about=_FORWARD, needs=_PARAMETERS,
          varies="parameter_layout"),
    Check("memory.mask-strides", pinned.views("mask"), about=(*_FORWARD, "masked")),
    Check("memory.gradient-strides", pinned.views("dy"), about=_BACKWARD),
    Check("memory.inputs-unchanged", in_both_modes(varying({}, {"dy": "random"})),
          about=("inputs",)),
    Check("memory.surroundings", pinned.surrounded, about=("surroundings",)),
    Check("memory.fresh-output", varying({}, {"dy": "random"}), about=("earlier",),
          procedure=procedures.fresh_output),

    Check("size.widths", pinned.widths, about=_FORWARD, varies="width"),
    Check("size.wide-groups", lambda case: [plain(case, 2, 100_003).but(data="uneven")],
          about=_FORWARD, thorough=lambda case: [pinned.every_position(case, 40_009, 2**24)],
          varies="width"),
    Check("size.many-groups", pinned.many_groups, about=_FORWARD),
    Check("size.gradient", pinned.long_gradients, about=_BACKWARD,
          thorough=lambda case: pinned.long_gradients(case, 256)),
    # Past 2²⁴ elements, float32 cannot count.
    Check("size.any", varying(), about=(*_FORWARD, *_BACKWARD),
          thorough=lambda case: [plain(case, 4100, 4100).but(repeats=True)]),
    Check(giant.CLAUSE, lambda _: (), procedure=giant.tiled, about=("y", *_BACKWARD),
          thorough=giant.cases, without="only --giant and the thorough profile try it",
          varies="parameter_shape"),
)
# fmt: on
CHECKS = {check.clause: check for check in (*_CHECKS, *fused.CHECKS)}
