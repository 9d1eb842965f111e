"""PyTorch: `torch.nn.functional`."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.backends.translation import trailing
from normspec_adapters.errors import Unsupported


def _require_one_dtype(x: Any, *parameters: Any) -> None:
    if x.is_cuda and any(each is not None and each.dtype != x.dtype for each in parameters):
        raise Unsupported("on CUDA, the parameters must have x's dtype")


def functions(prepare: Callable[[Function], Function]) -> list[Function]:
    """The five operators, each passed through `prepare` first."""
    layer, rms, batch, group, instance = map(
        prepare, (F.layer_norm, F.rms_norm, F.batch_norm, F.group_norm, F.instance_norm)
    )

    def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        _require_one_dtype(x, weight, bias)
        return layer(x, trailing(x, axes), weight, bias, eps)

    def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        return rms(x, trailing(x, axes), weight, eps)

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
        return batch(x, mean, var, weight, bias, training, momentum, eps)

    def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
        _require_one_dtype(x, weight, bias)
        return group(x, num_groups, weight, bias, eps)

    def instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
        return instance(x, weight=weight, bias=bias, eps=eps)

    return [layer_norm, rms_norm, batch_norm, group_norm, instance_norm]


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=functions(lambda operator: operator),
        arrays=arrays,
        conventions={"one_value": "raise", "running_update": "in-place"},
        defaults={
            "layer_norm": lambda x: F.layer_norm(x, (2,)),
            "rms_norm": lambda x: F.rms_norm(x, (2,)),
            "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
            "group_norm": lambda x: F.group_norm(x, 1),
            "instance_norm": F.instance_norm,
        },
        note="torch.nn.functional",
    )
