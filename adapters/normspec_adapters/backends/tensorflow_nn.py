"""TensorFlow: `tf.nn.moments` and `tf.nn.batch_normalization`, paired as their docs say."""

from typing import Any

import tensorflow as tf

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import require_channels_last, trailing
from normspec_adapters.errors import Unsupported


def _normalise(x: Any, weight: Any, bias: Any, axes: list[int], eps: float) -> Any:
    if any(each is not None and each.dtype != x.dtype for each in (weight, bias)):
        raise Unsupported("TensorFlow does not mix dtypes")
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keepdims=True), bias, weight, eps)


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    trailing(x, axes)
    return _normalise(x, weight, bias, list(axes), eps)


def batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: None,
    var: None,
    *,
    channel_axis: int,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    require_channels_last(x, channel_axis)
    if not training:
        raise Unsupported("there are no running statistics")
    return _normalise(x, weight, bias, list(range(x.ndim - 1)), eps), None, None


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, batch_norm],
        arrays=arrays,
        running=False,
        note="tf.nn.batch_normalization of tf.nn.moments, which keeps no running statistics",
    )
