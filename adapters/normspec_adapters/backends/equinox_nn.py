"""Equinox: the layers of `equinox.nn`, each of which takes one example, under `jax.vmap`."""

from importlib.metadata import version
from typing import Any

import equinox as eqx
import jax

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import affine, require_running, trailing
from normspec_adapters.errors import Unsupported


def _holding(layer: Any, **fields: Any) -> Any:
    # `tree_at` reaches no static field, and ε and momentum are static. No layer checks them.
    for name, value in fields.items():
        object.__setattr__(layer, name, value)
    return layer


def _over_leading_axes(layer: Any, x: Any) -> Any:
    for _ in x.shape[: -len(layer.shape)]:
        layer = jax.vmap(layer)
    return layer(x)


def _over_batch(layer: Any, x: Any, state: Any) -> Any:
    return jax.vmap(layer, (0, None), (0, None), axis_name=layer.axis_name)(x, state)


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    use = {"use_weight": weight is not None, "use_bias": bias is not None}
    layer = eqx.nn.LayerNorm(trailing(x, axes), **use)
    return _over_leading_axes(_holding(layer, weight=weight, bias=bias, eps=eps), x)


def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    layer = eqx.nn.RMSNorm(trailing(x, axes), use_weight=weight is not None, use_bias=False)
    return _over_leading_axes(_holding(layer, weight=weight, eps=eps), x)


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
    state: Any = None,
) -> Any:
    require_running(mean)
    if mean.dtype != x.dtype:
        # One declaration of `output_dtype` cannot describe both.
        raise Unsupported("BatchNorm promotes y to the parameters' dtype; the other layers do not")
    layer, fresh = eqx.nn.make_with_state(eqx.nn.BatchNorm)(
        x.shape[1],
        "batch",
        channelwise_affine=affine(weight, bias),
        inference=not training,
        dtype=mean.dtype,
        mode="batch",
    )
    layer = _holding(layer, weight=weight, bias=bias, eps=eps, momentum=momentum)
    before = (fresh if state is None else state).set(layer.batch_state_index, (mean, var))
    y, after = _over_batch(layer, x, before)
    mean, var = after.get(layer.batch_state_index)
    return {"y": y, "running_mean": mean, "running_var": var, "state": after}


def group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    layer = eqx.nn.GroupNorm(num_groups, x.shape[1], channelwise_affine=affine(weight, bias))
    return jax.vmap(_holding(layer, weight=weight, bias=bias, eps=eps))(x)


def _default_batch_norm(x: Any) -> Any:
    layer, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(1, "batch", mode="batch")
    return _over_batch(layer, x, state)[0]


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm, batch_norm, group_norm],
        arrays=arrays,
        versions={package: version(package) for package in ("equinox", "jaxlib")},
        conventions={"momentum": "old", "running_var": "biased"},
        jit=True,
        defaults={
            "layer_norm": jax.jit(lambda x: eqx.nn.LayerNorm(x.shape)(x)),
            "rms_norm": jax.jit(lambda x: eqx.nn.RMSNorm(x.shape)(x)),
            "batch_norm": jax.jit(_default_batch_norm),
            "group_norm": jax.jit(lambda x: eqx.nn.GroupNorm(1, 1)(x)),
        },
        note='equinox.nn; BatchNorm with mode="batch"',
    )
