"""Forms of call, for backends that do not take the plainest one.

Some take only 4-D x, only channels last, no bias, or only multiples of 128. Most cases would be
wasted on them, so each is put in a form that they do take. A rewrite leaves alone a case that is
already unusual in that respect, since that is what the case is about, and a width or rank that the
backend turns out to take.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from normspec.cases.case import Case
from normspec.cases.factor import Change, setting
from normspec.cases.factors import sizes
from normspec.cases.factors.structure import AXES, CHANNEL_AXIS, RANK
from normspec.cases.geometry import groups_of, is_valid, plain, plainest, resized
from normspec_adapters import Limits

Form = tuple[Change, ...]


@dataclass(frozen=True)
class _OneOfMany:
    """A rewrite to a width or rank that a backend takes, which says nothing of the others."""

    rewrite: Change
    like: Callable[[Case, Case], Case]
    """Gives the second case the width or rank of the first."""

    def __call__(self, case: Case) -> Case:
        return self.rewrite(case)


def in_form(form: Form, case: Case, takes: Callable[[Form], bool] = lambda _: False) -> Case:
    """`takes` says whether the backend takes the plain call in some other form."""
    for at, rewrite in enumerate(form if form and is_valid(case) else ()):
        rewritten = rewrite(case)
        is_needless = (
            isinstance(rewrite, _OneOfMany)
            and rewritten != case
            and takes((*form[:at], partial(rewrite.like, case), *form[at + 1 :]))
        )
        case = case if is_needless else rewritten
    return case


def forms(limits: Limits, near: Form | None = None, widths: Sequence[int] = ()) -> Iterator[Form]:
    """Forms to try, the plainest first; with `near`, only those one rewrite from that form."""
    multiples = sorted({limits.width_multiple, 32, 128, 1024} - {1})
    ranks = sorted(limits.ranks or (2, 3, 4, 5), key=lambda rank: rank != 4)
    axes = partial(_over, tuple(limits.axes or (1,)))
    kinds: list[list[Change]] = [
        [_OneOfMany(partial(_multiple_of, step), _as_wide) for step in multiples],
        [_OneOfMany(partial(_with_rank, rank), _of_same_rank) for rank in ranks],
        [partial(_with_channel_axis, limits.channel_axis or -1), axes, _stored_channels_last],
        [setting(bias="none"), setting(weight="none", bias="none", wide_parameters=False)],
        [_wide_parameters],
        [_inference, _without_running],
    ]
    if near is not None:
        yield near
        yield from ((*near, rewrite) for kind in kinds for rewrite in kind)
        return
    every = (tuple(filter(None, each)) for each in product(*([None, *kind] for kind in kinds)))
    yield from sorted(every, key=len)
    for width in (*widths, *sizes.MODEL_WIDTHS):
        yield (_OneOfMany(partial(_of_width, width), _as_wide),)


def probes(case: Case) -> Iterator[Case]:
    """Forward calls on either side of the usual reasons for a kernel to run other code."""
    usual = plainest(case.op, case.dtype)
    yield from (plain(usual, *size) for size in ((4, 16), (3, 33), (2, 1024), (2, 70_000)))
    yield from (plain(usual, 1030, 4), RANK.at(usual, 4))
    yield from (usual.but(weight="none", bias="none"), usual.but(x_layout="stepped"))
    yield usual.but(mask="lengths")
    if case.narrow:
        yield usual.but(wide_parameters=True)
    if case.operator.takes("training"):
        yield usual.but(training=False)


def _usual_axes(case: Case) -> bool:
    return not (AXES if case.over_axes else CHANNEL_AXIS).index(case)


def _width_axis(case: Case) -> int:
    return (case.axes[-1] if case.over_axes else case.channel_axis) % len(case.shape)


def _as_wide(other: Case, case: Case) -> Case:
    width = other.shape[_width_axis(other)]
    return resized(case, _width_axis(case), width).but(num_groups=other.num_groups)


def _of_same_rank(other: Case, case: Case) -> Case:
    return RANK.at(case, max(len(other.shape), 2))


def _multiple_of(step: int, case: Case) -> Case:
    axis = _width_axis(case)
    rounded = resized(case, axis, -(-case.shape[axis] // step) * step)
    # A pinned case of many channels, each of one value, is not worth a thousand times its size.
    return rounded if is_valid(rounded) and rounded.size <= max(2 * case.size, 2**20) else case


def _of_width(width: int, case: Case) -> Case:
    small = case.over_axes and len(case.axes) == 1 and case.size <= 2**10
    return resized(case, _width_axis(case), width) if small else case


def _with_rank(rank: int, case: Case) -> Case:
    usual = len(case.shape) <= max(rank - 1, len(plain(case).shape)) and len(case.shape) != rank
    return RANK.at(case, rank) if usual and rank > 1 and _usual_axes(case) else case


def _over(axes: tuple[int, ...], case: Case) -> Case:
    if not case.over_axes or not _usual_axes(case):
        return case
    laid = AXES.at(case, "inner" if len(axes) == 1 else "trailing", len(axes) - 2).but(axes=axes)
    return laid if is_valid(laid) and groups_of(laid).parameter_shape else case


def _with_channel_axis(axis: int, case: Case) -> Case:
    if case.over_axes or not _usual_axes(case):
        return case
    shape = [case.shape[0], *case.shape[2:]]
    shape.insert(axis % len(case.shape), case.shape[1])
    moved = case.but(shape=tuple(shape), channel_axis=axis)
    return moved if is_valid(moved) and len(shape) > 2 else case


def _stored_channels_last(case: Case) -> Case:
    if case.over_axes or case.x_layout != "contiguous":
        return case
    return case.but(x_layout="channels-last")


def _wide_parameters(case: Case) -> Case:
    return case.but(wide_parameters=case.narrow)


def _inference(case: Case) -> Case:
    has_mode = case.operator.takes("training") and case.running != "none"
    return case.but(training=False) if has_mode else case


def _without_running(case: Case) -> Case:
    return case.but(running="none") if case.operator.takes("training") and case.training else case
