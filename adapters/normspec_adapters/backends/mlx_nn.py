"""MLX: `mlx.core.fast` for LayerNorm and RMSNorm, and the layers of `mlx.nn` for the rest."""

from typing import Any

import mlx.core as mx
from mlx import nn

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import affine, channels_last, require_channels_last
from normspec_adapters.errors import Unsupported


def _holding(layer: Any, **arrays: Any) -> Any:
    return layer.update({name: each for name, each in arrays.items() if each is not None})


def layer_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return mx.fast.layer_norm(x, weight, bias, eps)


def rms_norm(x: Any, weight: Any, *, eps: float) -> Any:
    return mx.fast.rms_norm(x, weight, eps)


def batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    var: Any,
    *,
    channel_axis: int,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    require_channels_last(x, channel_axis)
    if x.ndim > 4:
        raise Unsupported("BatchNorm takes at most four axes")
    layer = nn.BatchNorm(x.shape[-1], eps, momentum, affine(weight, bias), mean is not None)
    _holding(layer, weight=weight, bias=bias, running_mean=mean, running_var=var).train(training)
    return layer(x), layer.get("running_mean"), layer.get("running_var")


def group_norm(
    x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float, channel_axis: int
) -> Any:
    require_channels_last(x, channel_axis)
    # Without this setting a group is every n-th channel, which is another operator.
    adjacent = {"pytorch_compatible": True}
    layer = nn.GroupNorm(num_groups, x.shape[-1], eps, affine(weight, bias), **adjacent)
    return _holding(layer, weight=weight, bias=bias)(x)


def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float, channel_axis: int) -> Any:
    require_channels_last(x, channel_axis)
    layer = nn.InstanceNorm(x.shape[-1], eps, affine(weight, bias))
    return _holding(layer, weight=weight, bias=bias)(x)


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm],
        arrays=arrays,
        conventions={"one_value": "raise", "output_dtype": "promoted"},
        defaults={
            "layer_norm": nn.LayerNorm(2),
            "rms_norm": nn.RMSNorm(2),
            "batch_norm": channels_last(nn.BatchNorm(1)),
            "group_norm": nn.GroupNorm(1, 2),
            "instance_norm": channels_last(nn.InstanceNorm(1)),
        },
        note="mlx.core.fast and mlx.nn; GroupNorm with pytorch_compatible=True",
    )
