"""PyTorch: `torch.nn.functional`."""

from typing import Any

import torch.nn.functional as F

from normspec_adapters.adapter import Adapter
from normspec_adapters.errors import Unsupported


def _trailing(x: Any, axes: tuple[int, ...]) -> tuple[int, ...]:
    if [axis % x.ndim for axis in axes] != list(range(x.ndim - len(axes), x.ndim)):
        raise Unsupported("PyTorch normalises trailing axes only")
    return tuple(x.shape[-len(axes) :])


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    return F.layer_norm(x, _trailing(x, axes), weight, bias, eps)


def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    return F.rms_norm(x, _trailing(x, axes), weight, eps)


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
    return F.batch_norm(x, mean, var, weight, bias, training, momentum, eps)


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    return F.group_norm(x, num_groups, weight, bias, eps)


def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return F.instance_norm(x, weight=weight, bias=bias, eps=eps)


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm],
        arrays=arrays,
        conventions={"one_value": "raise", "running_update": "in-place"},
    )
