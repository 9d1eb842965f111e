"""A layer as one of the public functions. Its own settings stand, whatever the keywords say."""

from collections.abc import Callable, Mapping
from typing import Any

from normspec_adapters.layers.held import Held


def as_function(
    op: str, layers: Mapping[str, Held], roles: Mapping[str, str]
) -> Callable[..., Any]:
    """`layers` has the layer in each dtype, and `roles` its name for each of the call's arrays."""

    def apply(x: Any, weight: Any, bias: Any, *running: Any, training: bool | None = None) -> Any:
        layer = layers[str(x.dtype).rpartition(".")[2]]
        slots = ("weight", "bias", "running_mean", "running_var")
        given = {
            roles[s]: a for s, a in zip(slots, (weight, bias, *running), strict=False) if s in roles
        }
        arrays = {name: array.reshape(layer.arrays[name].shape) for name, array in given.items()}
        has_modes = training is not None and "running_mean" in roles
        y, after = layer.call(x, arrays, bool(training) if has_modes else layer.training)
        updated = (after[roles[s]].reshape(-1) if s in roles else None for s in slots[2:])
        return (y, *updated) if running else y

    def layer_norm(x: Any, weight: Any, bias: Any, *, axes: Any, eps: float) -> Any:
        return apply(x, weight, bias)

    def rms_norm(x: Any, weight: Any, *, axes: Any, eps: float) -> Any:
        return apply(x, weight, None)

    def rms_norm_with_bias(x: Any, weight: Any, *, axes: Any, eps: float, bias: Any) -> Any:
        return apply(x, weight, bias)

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
        return apply(x, weight, bias, mean, var, training=training)

    def group_norm(
        x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float, channel_axis: int
    ) -> Any:
        return apply(x, weight, bias)

    def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float, channel_axis: int) -> Any:
        return apply(x, weight, bias)

    def instance_norm_with_running(
        x: Any,
        weight: Any,
        bias: Any,
        *,
        eps: float,
        channel_axis: int,
        running_mean: Any,
        running_var: Any,
        training: bool,
        momentum: float,
    ) -> Any:
        return apply(x, weight, bias, running_mean, running_var, training=training)

    functions: dict[str, Callable[..., Any]] = {
        "layer_norm": layer_norm,
        "rms_norm": rms_norm_with_bias if "bias" in roles else rms_norm,
        "batch_norm": batch_norm,
        "group_norm": group_norm,
        "instance_norm": instance_norm_with_running if "running_mean" in roles else instance_norm,
    }
    return functions[op]
