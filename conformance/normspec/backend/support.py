"""What a backend takes, as far as that is known without calling it."""

from collections.abc import Iterator
from functools import lru_cache, partial
from math import prod

from normspec.cases.case import Case
from normspec.cases.geometry import groups_of, is_valid
from normspec_adapters import Adapter, Limits, Unsupported
from normspec_adapters.kernels import Kernel
from normspec_adapters.limits import NO_LIMITS
from normspec_adapters.operators import SAVED, SLOTS, STAGES, STORE

_OPTIONAL, _NO_NEUTRAL = (*STAGES, *STORE, "dsum"), {"activation", "out_dtype", "out"}
_LACKS = {
    "heads": "it does not declare parameter_shape=broadcast",
    "saved": "the backward takes no output of the forward",
}


def kernel_for(adapter: Adapter, case: Case) -> Kernel:
    """The function that takes this case. Raises Unsupported if the backend has none."""
    if case.function not in adapter.kernels:
        raise Unsupported(f"there is no {case.function}")
    if case.dtype not in adapter.dtypes:
        raise Unsupported(f"there is no {case.dtype}")
    kernel = adapter.kernels[case.function]
    for feature in features_of(case):
        if not _has(adapter, kernel, feature):
            raise Unsupported(_LACKS.get(feature) or f"{case.function} has no `{feature}`")
    return kernel


@lru_cache(maxsize=64)
def features_of(case: Case) -> tuple[str, ...]:
    """The optional keywords without which a function cannot take this case."""
    needs = {
        "axes": _placed(case, *case.axes) != _placed(case, -1),
        "channel_axis": case.channel_axis != 1 and _placed(case, case.channel_axis) != (1,),
        "mask": case.mask != "none",
        "heads": case.per_head,
        "saved": bool(case.saved) and case.backward,
    }
    return (*case.keywords, *(feature for feature, needed in needs.items() if needed))


def _has(adapter: Adapter, kernel: Kernel, feature: str) -> bool:
    if feature == "heads":
        return adapter.declared.parameter_shape == "broadcast"
    return kernel.has(feature)


def capabilities(adapter: Adapter, case: Case) -> frozenset[str]:
    """What a case's function has, of all that factors need."""
    kernel = kernel_for(adapter, case)
    has = {
        "autodiff": kernel.derived,
        "parameters": adapter.parameters,
        "running": adapter.running,
        "state": True,
        "negative strides": adapter.library.negative_strides,
        "strides": adapter.library.has_strides and not adapter.limits.contiguous,
        "maxima": kernel.has("out_dtype"),  # It may return amax, or compute a scale.
        "modulation": kernel.has("scale") or kernel.has("shift"),
        "stage arrays": any(map(kernel.has, ("residual", "scale", "shift", "gate", "out"))),
        "out": kernel.has("out") and adapter.library.mutable,
        "no saved": kernel.required.isdisjoint(SAVED),
        **{name: _has(adapter, kernel, name) for name in ("heads", "saved", "residual")},
        # Any other keyword that is required has a neutral value, which stands for its absence.
        **{f"no {name}": name not in kernel.required & _NO_NEUTRAL for name in _OPTIONAL},
    }
    return (kernel.keywords - has.keys()) | {name for name in has if has[name]}


def require_within(limits: Limits, case: Case) -> None:
    """Raise Unsupported for a case that is invalid or beyond the limits, if any are declared."""
    if limits == NO_LIMITS:
        return
    if not is_valid(case):
        raise Unsupported("it declares limits, and is not called outside them")
    for name in _exceeded(limits, case):
        raise Unsupported(f"it declares the limit {name}={getattr(limits, name)}")


def _placed(case: Case, *axes: int) -> tuple[int, ...]:
    """The axes counted from the front. One that is out of range stays so."""
    return tuple(axis + len(case.shape) * (axis < 0) for axis in axes)


def _exceeded(limits: Limits, case: Case) -> Iterator[str]:
    groups = groups_of(case)
    width, placed = prod(groups.parameter_shape[case.per_head :]), partial(_placed, case)
    if limits.ranks and len(case.shape) not in limits.ranks:
        yield "ranks"
    axes, channel = limits.only_axes, limits.only_channel_axis
    if axes and case.over_axes and placed(*axes) != groups.axes:
        yield "axes"
    if channel is not None and not case.over_axes and placed(channel) != placed(case.channel_axis):
        yield "channel_axis"
    for name in ("weight", "bias"):
        given = name in case.inputs or SLOTS[name].gradient in case.outputs
        if case.operator.takes(name) and getattr(limits, name) == (not given):
            yield name
    if width > (limits.max_width or width):
        yield "max_width"
    if width % limits.width_multiple:
        yield "width_multiple"
    if limits.contiguous and any(case.layout(name) != "contiguous" for name in case.inputs):
        yield "contiguous"
    if limits.parameter_shape and tuple(limits.parameter_shape) != groups.parameter_shape:
        yield "parameter_shape"
    if limits.num_groups and case.divided and case.num_groups != limits.num_groups:
        yield "num_groups"
    if limits.eps_in(case.dtype) not in (None, case.eps):
        yield "eps"
    if limits.running and case.operator.takes("running_mean") and case.running == "none":
        yield "running"
    if limits.wide_parameters is False and case.wide_parameters:
        yield "wide_parameters"
