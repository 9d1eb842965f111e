"""tinygrad: `tinygrad.nn`, on its CPU device."""

from typing import Any

from tinygrad import Context, nn

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import affine, trailing
from normspec_adapters.errors import Unsupported


def _call(layer: Any, x: Any, **state: Any) -> Any:
    vars(layer).update(state)
    return layer(x)


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    layer = nn.LayerNorm(trailing(x, axes), eps, affine(weight, bias))
    return _call(layer, x, weight=weight, bias=bias)


def rms_norm(x: Any, weight: Any, *, eps: float) -> Any:
    return _call(nn.RMSNorm(x.shape[-1], eps, weight is not None), x, weight=weight)


def batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    var: Any,
    *,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    if mean is None and not training:
        raise Unsupported("with no running statistics, the layer has no inference")
    layer = nn.BatchNorm(x.shape[1], eps, affine(weight, bias), mean is not None, momentum)
    with Context(TRAINING=int(training)):
        return _call(layer, x, weight=weight, bias=bias, running_mean=mean, running_var=var)


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    layer = nn.GroupNorm(num_groups, x.shape[1], eps, affine(weight, bias))
    return _call(layer, x, weight=weight, bias=bias)


def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    layer = nn.InstanceNorm(x.shape[1], eps, affine(weight, bias))
    return _call(layer, x, weight=weight, bias=bias)


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm],
        arrays=arrays,
        conventions={
            "running_update": "in-place",
            "output_dtype": "promoted",
            "one_value": "raise",
        },
        defaults={
            "layer_norm": lambda x: nn.LayerNorm(2)(x),
            "rms_norm": lambda x: nn.RMSNorm(2)(x),
            "batch_norm": lambda x: nn.BatchNorm(1, track_running_stats=False)(x),
            "group_norm": lambda x: nn.GroupNorm(1, 1)(x),
            "instance_norm": lambda x: nn.InstanceNorm(1)(x),
        },
        note="tinygrad.nn, compiled by clang",
    )
