"""The features that a failing case is stripped of, in order, and the clause that owns each."""

from collections.abc import Callable
from typing import NamedTuple

from normspec.cases.case import USUAL, Case
from normspec.cases.geometry import extent, flattened, forms, plain
from normspec.judgement.outcome import Subject

_ORDINARY = ("normal", "landmarks", "peaks", "ramp", "zeros", "non-finite")


class Feature(NamedTuple):
    """Something to take out of a case, and whom to charge if that cures it."""

    remove: Callable[[Case], Case]
    y: str | Callable[[Case], str]
    running: str | Callable[[Case], str] | None = None
    gradient: str | Callable[[Case], str] | None = None
    """None leaves a problem with that output in its home clause."""
    resizes: bool = False
    """A fault may merely shrink with the size, so only the strict bound shows a cure."""
    aside: bool = False
    """Whether the case is put back as it was if this does not cure it."""

    def clause(self, case: Case, subject: Subject) -> str:
        """The clause to charge for `case`, or "" for the subject's home clause."""
        others = self.running if subject == "running" else self.gradient
        clause = self.y if subject in ("y", "dtype") else others or ""
        return clause if isinstance(clause, str) else clause(case)


def _ordinary_data(case: Case) -> Case:
    if case.data in _ORDINARY and case.scale <= USUAL.scale:
        return case
    return case.but(data="landmarks", scale=USUAL.scale, offset=0.0)


def ordinary_eps(case: Case) -> Case:
    data = "normal" if case.data == "zeros" else case.data
    running = "random" if case.running == "wild" else case.running
    return case.but(eps=USUAL.eps, scale=USUAL.scale, data=data, running=running)


def _scaled_down(case: Case) -> Case:
    """Even ordinary values overflow a long sum in float16."""
    return case.but(scale=case.scale / 32) if case.dtype == "float16" and case.size > 256 else case


def _all_parameters(case: Case) -> Case:
    return case.but(
        **{name: "random" for name in ("weight", "bias") if getattr(case, name) == "none"}
    )


def _no_trivial_axes(case: Case) -> Case:
    grown = case.but(shape=tuple(size if size > 1 else 3 for size in case.shape))
    return grown if extent(grown)[1] > 1 else plain(grown)


def _batch_clause(case: Case) -> str:
    if case.size == 0:
        return "batch.empty"
    if extent(case)[1] == 1 and not case.inference:
        return "batch.single-value"
    return "batch.size-one" if case.shape[0] == 1 else "axes.rank"


def _axes_clause(case: Case) -> str:
    rank = len(case.shape)
    if not case.over_axes:
        return "axes.rank" if case.channel_axis == 1 else "axes.channel"
    axes = [axis % rank for axis in case.axes]
    if axes != sorted(axes):
        return "axes.order"
    if axes[0] < rank - len(axes):
        return "axes.any"
    return "axes.trailing" if len(axes) > 1 else "axes.rank"


def _size_clause(case: Case) -> str:
    count, width = extent(case)
    if width > 65_535:
        return "size.wide-groups"
    return "size.many-groups" if max(count, case.shape[0]) > max(width - 1, 64) else "size.widths"


def _if_large(clause: Callable[[Case], str]) -> Callable[[Case], str]:
    return lambda case: clause(case) if max(extent(case)) > 64 else ""


def _accuracy_clause(case: Case) -> str:
    if case.inference:
        return "accuracy.inference"
    if case.data == "extremes":
        return "accuracy.range"
    return "accuracy.offset" if case.data in ("offset", "constant", "flicker") else "accuracy.bound"


def _layout(array: str, clause: str) -> Feature:
    return Feature(lambda case: case.compacted(array), clause, clause, "memory.gradient-strides")


def _size(remove: Callable[[Case], Case]) -> Feature:
    gradient = _if_large(lambda _: "size.gradient")
    return Feature(remove, _size_clause, _if_large(_size_clause), gradient, resizes=True)


def _swap(field: str, old: str, new: str) -> Callable[[Case], Case]:
    return lambda case: case.but(**{field: new}) if getattr(case, field) == old else case


def setting(**fields: object) -> Callable[[Case], Case]:
    """A change of case that sets these fields."""
    return lambda case: case.but(**fields)


MIXED, _INFERENCE = "affine.mixed-dtype", "running.inference"
HARD_DATA = Feature(_ordinary_data, _accuracy_clause, "accuracy.running", "accuracy.gradient")
FEATURES = (
    HARD_DATA,
    Feature(ordinary_eps, "eps.value"),
    # Scaling x by a power of two changes nothing but the weight of ε.
    Feature(setting(scale=128.0), "eps.value", aside=True),
    Feature(_scaled_down, "accuracy.range", "accuracy.running", "accuracy.gradient", aside=True),
    _layout("dy", "memory.gradient-strides"),
    _layout("mask", "memory.mask-strides"),
    _layout("parameter", "memory.parameter-strides"),
    _layout("x", "memory.strides"),
    Feature(_swap("data", "non-finite", "normal"), "batch.non-finite", "batch.non-finite"),
    Feature(setting(mask="none"), "mask.statistics", "mask.running", "gradient.mask"),
    Feature(setting(wide_parameters=False), MIXED, None, MIXED),
    Feature(_all_parameters, "affine.optional", None, "affine.optional"),
    Feature(_swap("running", "none", "random"), "running.optional"),
    Feature(_no_trivial_axes, _batch_clause, _batch_clause, "gradient.degenerate", resizes=True),
    Feature(setting(training=True), _INFERENCE, _INFERENCE, "gradient.inference"),
    Feature(flattened, _axes_clause),
    _size(lambda case: plain(case, 16, 16) if case.size > 256 else case),
    _size(plain),
    Feature(setting(weight="neutral", bias="neutral"), "affine.elementwise"),
    # Even the plain case fails, so these are ways in which it is not plain enough.
    Feature(setting(num_groups=1), "axes.groups", resizes=True, aside=True),
    Feature(lambda case: forms(case, 4, 16)[-1], "axes.rank", aside=True),
    Feature(lambda case: plain(case, 4, 256), "size.widths", resizes=True),
)
