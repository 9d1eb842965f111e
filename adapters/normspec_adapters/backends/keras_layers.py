"""Keras: `keras.layers`, on the JAX backend.

The layers are compiled here rather than by ``jit=True``, because their constructors check ε and
momentum, and a mask's values decide whether Keras can take it.
"""

import os
from functools import partial
from importlib.metadata import version
from typing import Any

import jax
import numpy as np

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import (
    channels_last,
    in_order,
    position,
    require_channels_last,
    require_running,
)
from normspec_adapters.errors import SetupError, Unsupported

os.environ["KERAS_BACKEND"] = "jax"
import keras
from keras import layers


@partial(jax.jit, static_argnames=("kind", "options", "training"))
def _compiled(
    kind: Any,
    options: Any,
    numbers: Any,
    x: Any,
    parameters: Any,
    running: Any,
    mask: Any,
    training: bool,
) -> Any:
    mixed = any(each.dtype != x.dtype for each in (*parameters, *running))
    layer = kind(**dict(options), dtype=f"mixed_{x.dtype}" if mixed else x.dtype.name)
    for name, number in numbers.items():
        setattr(layer, name, number)
    layer.build(x.shape)
    keywords = {"training": training, "mask": mask} if running else {}
    return layer.stateless_call(parameters, running, x, **keywords)


def _apply(
    kind: Any,
    options: dict[str, Any],
    numbers: dict[str, float],
    x: Any,
    parameters: tuple[Any, ...],
    running: tuple[Any, ...] = (),
    mask: Any = None,
    training: bool = False,
) -> Any:
    """Return y and the new running statistics. `numbers` are traced, and `options` are not."""
    kind(**options, **numbers)  # The constructor's checks see the real numbers.
    given = [each for each in parameters if each is not None]
    return _compiled(kind, tuple(options.items()), numbers, x, given, running, mask, training)


def _use(weight: Any, bias: Any) -> dict[str, bool]:
    return {"scale": weight is not None, "center": bias is not None}


def _by_position(x: Any, mask: Any, channel_axis: int) -> Any:
    if mask is None:
        return None
    require_channels_last(x, channel_axis)
    host = np.asarray(mask)
    if (host != host[..., :1]).any():
        raise Unsupported("a mask must be the same for every channel")
    return host[..., 0]


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    order = [position(x, axis) for axis in axes]
    parameters = (in_order(weight, order), in_order(bias, order))
    options = {"axis": axes, **_use(weight, bias)}
    return _apply(layers.LayerNormalization, options, {"epsilon": eps}, x, parameters)[0]


def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    if weight is None:
        raise Unsupported("RMSNormalization always has a scale")
    # This layer sorts its axes as they are written, so they are given from the front.
    order = [position(x, axis) for axis in axes]
    options, parameters = {"axis": tuple(order)}, (in_order(weight, order),)
    return _apply(layers.RMSNormalization, options, {"epsilon": eps}, x, parameters)[0]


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
    mask: Any = None,
) -> Any:
    require_running(mean)
    y, running = _apply(
        layers.BatchNormalization,
        {"axis": channel_axis, **_use(weight, bias)},
        {"epsilon": eps, "momentum": momentum},
        x,
        (weight, bias),
        (mean, var),
        _by_position(x, mask, channel_axis),
        training,
    )
    return y, *running


def group_norm(
    x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float, channel_axis: int
) -> Any:
    options = {"groups": num_groups, "axis": channel_axis, **_use(weight, bias)}
    return _apply(layers.GroupNormalization, options, {"epsilon": eps}, x, (weight, bias))[0]


def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float, channel_axis: int) -> Any:
    # -1 is how Keras documents InstanceNorm.
    return group_norm(x, weight, bias, num_groups=-1, eps=eps, channel_axis=channel_axis)


def adapter(name: str, arrays: str) -> Adapter:
    if keras.backend.backend() != "jax":
        raise SetupError("Keras is already imported on another backend: set KERAS_BACKEND=jax.")
    if not hasattr(keras.config, "set_x64_mode"):
        raise SetupError(f"The keras target needs Keras 3.16 or later, not {keras.__version__}.")
    keras.config.set_x64_mode("explicit_x64")
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm],
        arrays=arrays,
        versions={package: version(package) for package in ("keras", "jaxlib")},
        conventions={"momentum": "old", "running_var": "biased", "masked_output": "unspecified"},
        defaults={
            "layer_norm": jax.jit(lambda x: layers.LayerNormalization()(x)),
            "rms_norm": jax.jit(lambda x: layers.RMSNormalization()(x)),
            "batch_norm": jax.jit(lambda x: layers.BatchNormalization(1)(x, training=True)),
            "group_norm": jax.jit(lambda x: layers.GroupNormalization(1)(x)),
            "instance_norm": channels_last(jax.jit(lambda x: layers.GroupNormalization(-1)(x))),
        },
        note='keras.layers on JAX, with x64_mode="explicit_x64"; by default float64 is float32',
    )
