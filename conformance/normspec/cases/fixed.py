"""Cases for a backend that has one width, ε or mode, as a configured layer does.

Any case is rewritten to have those, so that all else about it is still tried. One that is about
what the backend lacks, such as ε = 0 or a weight of None, stays as it is, and is declined.
"""

from functools import lru_cache
from math import prod

from normspec.cases.case import Case
from normspec.cases.factors.structure import AXES, CHANNEL_AXIS, split
from normspec.cases.geometry import extent, is_valid
from normspec_adapters import Limits

LARGEST = 2**23
"""The most elements to which a case grows by being widened."""
_PARAMETER_LAYOUTS = {"parameter_layout": "contiguous", "bias_layout": "", "running_layout": ""}


def fixed_factors(limits: Limits, case: Case) -> set[str]:
    """The names of the factors and sizes that have just one value under these limits."""
    fixed = {name for name in ("momentum", "wide_parameters") if _has(limits, name)}
    fixed |= {"eps"} if limits.eps_in(case.dtype) is not None else set()
    fixed |= {"training"} if _has(limits, "training") and case.operator.takes("training") else set()
    if limits.contiguous_parameters:
        fixed |= {*_PARAMETER_LAYOUTS}
    if limits.parameter_shape:
        fixed |= {"parameter_shape", "axes", "channel_axis", "sign", "grouping"}
        fixed |= {"width"} if case.over_axes else set()
        fixed |= {name for name in ("weight", "bias", "running") if _has(limits, name)}
        fixed |= {"rank"} if len(limits.ranks or ()) == 1 else set()
    return fixed


def fitted(limits: Limits, case: Case) -> Case:
    """The nearest case with the values that the limits fix."""
    if (eps := limits.eps_in(case.dtype)) is not None:
        case = _with_eps(case, eps)
    if limits.momentum is not None and case.operator.takes("momentum"):
        case = case.but(momentum=limits.momentum)
    if limits.training is False:
        case = case.but(training=False)
    if limits.wide_parameters and case.narrow:
        case = case.but(wide_parameters=True)
    if limits.contiguous_parameters:
        case = case.but(**_PARAMETER_LAYOUTS)
    if not limits.parameter_shape:
        return case
    case = case.but(**{n: "none" for n in ("weight", "bias") if getattr(limits, n) is False})
    return _reshaped(
        case,
        tuple(limits.parameter_shape),
        limits.only_axes if case.over_axes else (limits.only_channel_axis,),
        tuple(limits.ranks or range(1, 9)),
        limits.num_groups or 1,
    )


def _has(limits: Limits, name: str) -> bool:
    return getattr(limits, name) is not None


def _with_eps(case: Case, eps: float) -> Case:
    if case.eps <= 0:
        # With ε = 0, a variance near ε is merely a small one.
        return case.but(scale=case.scale or 1e-3)
    # A variance that was chosen for being near ε follows it.
    follows = eps > 0 and case.data == "normal" and case.scale**2 <= 100 * case.eps
    return case.but(eps=eps, scale=case.scale * (eps / case.eps) ** 0.5 if follows else case.scale)


@lru_cache(maxsize=256)
def _reshaped(
    case: Case, sizes: tuple[int, ...], axes: tuple[int, ...], ranks: tuple[int, ...], groups: int
) -> Case:
    """The case with these sizes along these axes, and as much as it had along the others."""
    if not is_valid(case) or len(axes) != len(sizes) or (case.divided and sizes[0] % groups):
        return case
    own = {a % len(case.shape) for a in (case.axes if case.over_axes else [case.channel_axis])}
    rest = [size for axis, size in enumerate(case.shape) if axis not in own]
    least = max(len(sizes) + bool(rest), case.operator.least_rank)
    usable = [r for r in ranks if r >= least and all(-r <= axis < r for axis in axes)]
    if not usable:
        return case
    rank = min(usable, key=lambda r: (abs(r - len(case.shape)), -r))
    shape = _spread(rest, rank - len(sizes), keep_batch=not case.over_axes)
    # A large case that has its size on purpose keeps it.
    while prod(shape) * prod(sizes) > max(LARGEST, case.size) and max(shape, default=1) > 1:
        longest = shape.index(max(shape))
        over = prod(shape) * prod(sizes) / max(LARGEST, case.size)
        shape[longest] = max(int(shape[longest] / over), 1)
    for axis, size in sorted(zip((a % rank for a in axes), sizes, strict=True)):
        shape.insert(axis, size)
    fields = {"axes": axes} if case.over_axes else {"channel_axis": axes[0]}
    new = case.but(shape=tuple(shape), **fields, num_groups=groups if case.divided else 1)
    kind = AXES if case.over_axes else CHANNEL_AXIS
    is_about_axes = kind.index(case) not in (0, kind.index(new))
    is_about_one_value = extent(case)[1] == 1 < extent(new)[1]
    if is_about_axes or is_about_one_value:
        return case
    return new.but(repeats=True) if new.size > 4 * case.size + 2**14 else new


def _spread(sizes: list[int], parts: int, *, keep_batch: bool) -> list[int]:
    """The same product over so many axes."""
    if len(sizes) == parts:
        return sizes
    if parts > 1 and (keep_batch or len(sizes) > 1):
        return [sizes[0], *split(prod(sizes[1:]), parts - 1)]
    return [*split(prod(sizes), parts)]
