"""What a backend takes, as far as that is known without calling it."""

from collections.abc import Iterator
from math import prod

from normspec.cases.case import Case
from normspec.cases.geometry import groups_of
from normspec_adapters import Adapter, Limits, Unsupported
from normspec_adapters.kernels import Kernel
from normspec_adapters.operators import SLOTS


def kernel_for(adapter: Adapter, case: Case) -> Kernel:
    """The function that takes this case. Raises Unsupported if the backend has none."""
    if case.function not in adapter.kernels:
        raise Unsupported(f"there is no {case.function}")
    if case.dtype not in adapter.dtypes:
        raise Unsupported(f"there is no {case.dtype}")
    kernel = adapter.kernels[case.function]
    for feature in features_of(case):
        if feature not in kernel.keywords:
            raise Unsupported(f"{case.function} has no `{feature}`")
    return kernel


def features_of(case: Case) -> list[str]:
    """The optional keywords without which a function cannot take this case."""
    last = len(case.shape) - 1
    needs = {
        "axes": case.axes not in ((-1,), (last,)),
        "channel_axis": case.channel_axis not in (1, -last),
        "mask": case.mask != "none",
    }
    return [feature for feature, needed in needs.items() if needed]


def capabilities(adapter: Adapter, case: Case) -> frozenset[str]:
    """What a case's function has, of all that factors need."""
    has = {
        "parameters": adapter.parameters,
        "running": adapter.running,
        "state": True,
        "negative strides": adapter.library.negative_strides,
        "strides": adapter.library.has_strides and not adapter.limits.contiguous,
    }
    return kernel_for(adapter, case).keywords | {name for name in has if has[name]}


def require_within(limits: Limits, case: Case) -> None:
    """Raise Unsupported for a case that the backend's declared limits rule out."""
    if limits != Limits():
        for name in _exceeded(limits, case):
            raise Unsupported(f"it declares the limit {name}={getattr(limits, name)}")


def _exceeded(limits: Limits, case: Case) -> Iterator[str]:
    rank, groups = len(case.shape), groups_of(case)
    width = prod(groups.parameter_shape)

    def placed(*axes: int) -> tuple[int, ...]:
        return tuple(axis + rank * (axis < 0) for axis in axes)

    if limits.ranks and rank not in limits.ranks:
        yield "ranks"
    if limits.axes and case.over_axes and placed(*limits.axes) != groups.axes:
        yield "axes"
    channel = limits.channel_axis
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
