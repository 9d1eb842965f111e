"""Any of the five operators with any of the stages of a fused kernel. Outputs come by name."""

from collections.abc import Sequence
from typing import Any, Literal

from normspec_reference import store
from normspec_reference.activations import Activations
from normspec_reference.definition import Array, affine, input_gradient, real, update_running
from normspec_reference.groups import (
    Groups,
    batch_groups,
    channel_groups,
    instance_groups,
    layer_groups,
)
from normspec_reference.stable import measure
from normspec_reference.stages import Stages
from normspec_reference.view import View

__all__ = ["backward", "forward"]


def forward(
    op: str,
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    running_mean: Array | None = None,
    running_var: Array | None = None,
    *,
    momentum: float = 0.1,
    out_dtype: str | None = None,
    y_scale: Array | None = None,
    scales: store.Scales = "group",
    out: Array | None = None,
    **keywords: Any,
) -> dict[str, Array]:
    """Add, normalise, apply the parameters, modulate, activate, gate and store.

    Parameters
    ----------
    op
        The operator, such as ``"rms_norm"``.
    out_dtype, y_scale, out
        The name of y's dtype, what an 8-bit y is divided by, and a buffer for y.
    scales
        What shares a computed scale: ``"call"``, ``"group"``, or the length of a block.
    **keywords
        The operator's own, and `residual`, `scale`, `shift`, `activation` and `gate`. With
        ``gating="before"`` the gate comes before the statistics.

    Returns
    -------
    outputs
        y, amax, and whichever of sum, mean, rstd, y_scale and the running statistics there are.
    """
    call = _Call(op, x, weight, bias, running_mean, running_var, **keywords)
    view, xp, measured = call.view, call.view.xp, call.measured
    outputs = {}
    if call.residual is not None:
        outputs["sum"] = view.as_elements(call.sum, call.residual)
    if call.training:
        statistics = {"mean": measured.mean} if view.groups.centred else {}
        for name, values in (statistics | {"rstd": measured.rstd}).items():
            outputs[name] = xp.reshape(values, (-1,))
    if call.running is not None:
        new = call.running
        if call.training:
            batch = measured.mean, measured.variance
            new = update_running(xp, new, batch, view.groups, view.mask, momentum)
        outputs["running_mean"] = view.as_parameter(new[0], running_mean)
        outputs["running_var"] = view.as_parameter(new[1], running_var)
    y = real(xp, call.after.forward(call.affine), view.mask)
    outputs["amax"] = xp.reshape(store.largest(xp, abs(y), view.groups, "call"), (1,))
    if out_dtype in store.EIGHT_BITS:
        if y_scale is None:
            needed = store.largest(xp, abs(y), view.groups, scales) / store.EIGHT_BITS[out_dtype][1]
            least = store.LEAST_SCALE / 256
            outputs["y_scale"] = xp.astype(xp.where(needed > least, needed, least), xp.float32)
            y_scale = store.per_element(xp, outputs["y_scale"], view.groups, scales)
        y = store.saturate(xp, y / xp.astype(y_scale, y.dtype), out_dtype)
    y = xp.reshape(y, view.shape)
    y = view.as_elements(y, x) if out_dtype is None else store.cast(xp, y, out_dtype)
    if out is not None:
        out[...] = y
    return {"y": y if out is None else out, **outputs}


def backward(
    op: str,
    dy: Array,
    x: Array,
    weight: Array | None = None,
    running_mean: Array | None = None,
    running_var: Array | None = None,
    *,
    bias: Array | None = None,
    dsum: Array | None = None,
    **keywords: Any,
) -> dict[str, Array]:
    """The gradients of `forward` before it stores y, given those that arrive at y and at sum.

    Returns dx, and the gradient of each other array that was given: dweight, dresidual, dgate,
    dscale and dshift. dbias comes with dweight.
    """
    call = _Call(op, x, weight, bias, running_mean, running_var, **keywords)
    view, xp, measured = call.view, call.view.xp, call.measured
    groups, mask = view.groups, view.mask
    d, terms = call.after.backward(real(xp, view.elements(dy, "dy"), mask), call.affine)
    g = d if call.weight is None else d * call.weight
    dz = input_gradient(xp, g, measured.of, groups, mask, training=call.training) / measured.unit
    dz, gating_terms = call.before.backward(dz, real(xp, call.sum, mask))
    dz = dz if dsum is None else dz + view.elements(dsum, "dsum")
    outputs = {"dx": view.as_elements(dz, x)}
    if call.residual is not None:
        outputs["dresidual"] = view.as_elements(dz, call.residual)
    if weight is not None:
        for name, each in (("dweight", d * measured.h), ("dbias", d)):
            total = xp.sum(each, axis=groups.shared_axes, keepdims=True)
            outputs[name] = view.as_parameter(total, weight)
    for name, each in (terms | gating_terms).items():
        given = keywords[name[1:]]
        shape = view.modulation(given, name[1:]).shape
        total = xp.sum(each, axis=tuple(a for a, n in enumerate(shape) if n == 1), keepdims=True)
        outputs[name] = xp.astype(xp.reshape(total, given.shape), given.dtype)
    return outputs


class _Call:
    """What the forward and the backward share: all up to the affine step."""

    def __init__(
        self,
        op: str,
        x: Array,
        weight: Array | None,
        bias: Array | None,
        running_mean: Array | None,
        running_var: Array | None,
        *,
        eps: float,
        mask: Array | None = None,
        training: bool = True,
        residual: Array | None = None,
        scale: Array | None = None,
        shift: Array | None = None,
        activation: str | None = None,
        gate: Array | None = None,
        gating: Literal["after", "before"] = "after",
        **grouping: Any,
    ) -> None:
        rank = max((each.ndim for each in (weight, bias) if each is not None), default=0)
        self.view = view = View(x, _groups(op, tuple(x.shape), rank, **grouping), eps, mask)
        xp, f = view.xp, Activations(view.xp)
        self.residual, self.training = residual, training
        self.sum = view.x if residual is None else view.x + view.elements(residual, "residual")
        scale, shift, gate = (
            None if array is None else view.modulation(array, name)
            for name, array in (("scale", scale), ("shift", shift), ("gate", gate))
        )
        self.before = Stages(f, gate=gate if gating == "before" else None)
        self.after = Stages(f, scale, shift, activation, gate if gating == "after" else None)
        self.running = view.running(running_mean, running_var, training=training)
        z, constants = self.before.forward(self.sum), None if training else self.running
        self.measured = measure(xp, z, view.groups, view.eps, view.mask, constants)
        self.weight, bias = view.parameter(weight, "weight"), view.parameter(bias, "bias")
        self.affine = affine(xp, self.measured.h, self.weight, bias, view.mask)


def _groups(
    op: str,
    shape: tuple[int, ...],
    parameter_rank: int,
    *,
    axes: Sequence[int] = (-1,),
    channel_axis: int = 1,
    num_groups: int = 1,
) -> Groups:
    match op:
        case "layer_norm" | "rms_norm":
            heads = isinstance(axes, Sequence) and parameter_rank > len(axes)
            return layer_groups(shape, axes, heads, centred=op == "layer_norm")
        case "batch_norm":
            return batch_groups(shape, channel_axis)
        case "group_norm":
            return channel_groups(shape, channel_axis, num_groups)
        case "instance_norm":
            return instance_groups(shape, channel_axis)
    raise ValueError(f'op must name one of the five operators, such as "rms_norm", not {op!r}')
