"""JAX: `jax.nn.standardize`, for the operators that are no more than a choice of its axes."""

from importlib.metadata import version
from typing import Any

from jax.nn import standardize

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import position
from normspec_adapters.errors import Unsupported


def _other_axes(x: Any, channel_axis: int, *, start: int) -> tuple[int, ...]:
    axes = range(start, x.ndim)
    if (channel := position(x, channel_axis)) not in axes:
        raise Unsupported("standardize has no channel axis that it could refuse")
    return tuple(axis for axis in axes if axis != channel)


def layer_norm(
    x: Any, weight: None, bias: None, *, axes: tuple[int, ...], eps: float, mask: Any = None
) -> Any:
    return standardize(x, axes, epsilon=eps, where=mask)


def batch_norm(
    x: Any,
    weight: None,
    bias: None,
    mean: None,
    var: None,
    *,
    channel_axis: int,
    training: bool,
    momentum: float,
    eps: float,
    mask: Any = None,
) -> Any:
    if not training:
        raise Unsupported("standardize has no running statistics")
    axes = _other_axes(x, channel_axis, start=0)
    return standardize(x, axes, epsilon=eps, where=mask), None, None


def instance_norm(
    x: Any, weight: None, bias: None, *, eps: float, channel_axis: int, mask: Any = None
) -> Any:
    return standardize(x, _other_axes(x, channel_axis, start=1), epsilon=eps, where=mask)


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, batch_norm, instance_norm],
        arrays=arrays,
        versions={"jaxlib": version("jaxlib")},
        conventions={"masked_output": "unspecified"},
        parameters=False,
        running=False,
        jit=True,
        defaults=dict.fromkeys(("layer_norm", "batch_norm", "instance_norm"), standardize),
        note="jax.nn.standardize, which has no parameters or running statistics",
    )
