"""Flax: the layers of `flax.linen`."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import flax.linen as nn
import jax

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.backends.translation import (
    channels_last,
    in_order,
    position,
    require_channels_last,
    require_running,
)
from normspec_adapters.errors import Unsupported


def _variables(weight: Any, bias: Any) -> dict[str, Any]:
    given = {"scale": weight, "bias": bias}
    return {"params": {name: each for name, each in given.items() if each is not None}}


@dataclass(frozen=True)
class _Layers:
    """The five operators, with the settings that the target gives every layer."""

    settings: dict[str, Any]

    def _options(self, weight: Any, bias: Any, eps: float) -> dict[str, Any]:
        use = {"use_scale": weight is not None, "use_bias": bias is not None}
        return {"epsilon": eps, **use, **self.settings}

    def layer_norm(
        self, x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float, mask: Any = None
    ) -> Any:
        options = self._options(weight, bias, eps)
        layer = nn.LayerNorm(reduction_axes=axes, feature_axes=axes, **options)
        order = [position(x, axis) for axis in axes]
        return layer.apply(_variables(in_order(weight, order), in_order(bias, order)), x, mask=mask)

    def rms_norm(
        self, x: Any, weight: Any, *, axes: tuple[int, ...], eps: float, mask: Any = None
    ) -> Any:
        options = self._options(weight, None, eps)
        del options["use_bias"]
        layer = nn.RMSNorm(reduction_axes=axes, feature_axes=axes, **options)
        order = [position(x, axis) for axis in axes]
        return layer.apply(_variables(in_order(weight, order), None), x, mask=mask)

    def batch_norm(
        self,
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
        # `force_float32_reductions=False` would narrow them, but all the arithmetic too.
        if mean.dtype.itemsize == 2:
            raise Unsupported("running statistics are kept in at least float32")
        options = self._options(weight, bias, eps)
        layer = nn.BatchNorm(not training, axis=channel_axis, momentum=momentum, **options)
        variables = _variables(weight, bias) | {"batch_stats": {"mean": mean, "var": var}}
        y, state = layer.apply(variables, x, mask=mask, mutable="batch_stats")
        return y, state["batch_stats"]["mean"], state["batch_stats"]["var"]

    def group_norm(
        self,
        x: Any,
        weight: Any,
        bias: Any,
        *,
        num_groups: int,
        eps: float,
        channel_axis: int,
        mask: Any = None,
    ) -> Any:
        require_channels_last(x, channel_axis)
        layer = nn.GroupNorm(num_groups, **self._options(weight, bias, eps))
        return layer.apply(_variables(weight, bias), x, mask=mask)

    def instance_norm(
        self, x: Any, weight: Any, bias: Any, *, eps: float, channel_axis: int, mask: Any = None
    ) -> Any:
        layer = nn.InstanceNorm(feature_axes=channel_axis, **self._options(weight, bias, eps))
        return layer.apply(_variables(weight, bias), x, mask=mask)


def _functions(**settings: Any) -> dict[str, Function]:
    layers = _Layers(settings)
    return {name: getattr(layers, name) for name in vars(_Layers) if name.endswith("_norm")}


def _probe(layer: Any) -> Function:
    probe: Function = jax.jit(lambda x: layer.init_with_output(jax.random.key(0), x)[0])
    return probe


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=_functions(),
        arrays=arrays,
        versions={package: version(package) for package in ("flax", "jaxlib")},
        conventions={
            "momentum": "old",
            "running_var": "biased",
            "masked_output": "unspecified",
            "output_dtype": "promoted",
        },
        jit=True,
        defaults={
            "layer_norm": _probe(nn.LayerNorm()),
            "rms_norm": _probe(nn.RMSNorm()),
            "batch_norm": channels_last(_probe(nn.BatchNorm(use_running_average=False))),
            "group_norm": _probe(nn.GroupNorm(num_groups=1)),
            "instance_norm": channels_last(_probe(nn.InstanceNorm())),
        },
        note="flax.linen",
    )


def stable_adapter(name: str, arrays: str) -> Adapter:
    return replace(
        adapter(name, arrays),
        functions=_functions(use_fast_variance=False),
        note="flax.linen with use_fast_variance=False",
    )
