"""PyTorch: the native operators that save statistics, and the backwards that take them."""

from math import prod
from typing import Any

import torch
import torch.nn.functional as F

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import trailing
from normspec_adapters.errors import Unsupported

aten = torch.ops.aten
Axes = tuple[int, ...]


def _named(outputs: Any) -> dict[str, Any]:
    return dict(zip(("y", "mean", "rstd"), outputs, strict=True))


def _wanted(weight: Any, bias: Any) -> list[bool]:
    return [True, weight is not None, bias is not None]


def _group_sizes(x: Any, *others: Any) -> tuple[int, int, int]:
    """N, C and HxW. It is for the caller of this kernel to make the arrays dense, as F does."""
    if not all(each is None or each.is_contiguous() for each in (x, *others)):
        raise Unsupported("native_group_norm takes contiguous arrays")
    return x.shape[0], x.shape[1], prod(x.shape[2:])


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: Axes, eps: float) -> Any:
    return _named(torch.native_layer_norm(x, trailing(x, axes), weight, bias, eps))


def layer_norm_backward(
    dy: Any, x: Any, weight: Any, *, axes: Axes, eps: float, mean: Any, rstd: Any, bias: Any = None
) -> Any:
    shape, wanted = trailing(x, axes), _wanted(weight, bias)
    return aten.native_layer_norm_backward(dy, x, shape, mean, rstd, weight, bias, wanted)


def rms_norm(x: Any, weight: Any, *, axes: Axes, eps: float) -> Any:
    # Its backward has no CPU kernel, so there the gradients come from autodiff.
    y, rstd = aten._fused_rms_norm(x, trailing(x, axes), weight, eps)
    return {"y": y, "rstd": rstd}


def batch_norm(
    x: Any, weight: Any, bias: Any, *running: Any, training: bool, momentum: float, eps: float
) -> Any:
    return _named(torch.native_batch_norm(x, weight, bias, *running, training, momentum, eps))


def batch_norm_backward(
    dy: Any,
    x: Any,
    weight: Any,
    *running: Any,
    training: bool,
    eps: float,
    mean: Any,
    rstd: Any,
    bias: Any = None,
) -> Any:
    saved, wanted = (*running, mean, rstd), _wanted(weight, bias)
    return aten.native_batch_norm_backward(dy, x, weight, *saved, training, eps, wanted)


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    sizes = _group_sizes(x, weight, bias)
    return _named(torch.native_group_norm(x, weight, bias, *sizes, num_groups, eps))


def group_norm_backward(
    dy: Any,
    x: Any,
    weight: Any,
    *,
    num_groups: int,
    eps: float,
    mean: Any,
    rstd: Any,
    bias: Any = None,
) -> Any:
    sizes, wanted = _group_sizes(x, dy, weight), _wanted(weight, bias)
    return aten.native_group_norm_backward(dy, x, mean, rstd, weight, *sizes, num_groups, wanted)


def instance_norm(
    x: Any,
    weight: Any,
    bias: Any,
    *,
    eps: float,
    training: bool,
    momentum: float,
    running_mean: Any = None,
    running_var: Any = None,
) -> Any:
    return F.instance_norm(x, running_mean, running_var, weight, bias, training, momentum, eps)


def adapter(name: str, arrays: str) -> Adapter:
    backwards = (layer_norm_backward, batch_norm_backward, group_norm_backward)
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm, instance_norm, *backwards],
        arrays=arrays,
        conventions={"one_value": "raise", "running_update": "in-place"},
        note="ATen's operators with saved statistics, and instance_norm with running statistics",
    )
