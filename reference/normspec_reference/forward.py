"""The five forward operators."""

from collections.abc import Sequence
from numbers import Real

from normspec_reference.definition import Array, affine, update_running
from normspec_reference.groups import (
    Groups,
    batch_groups,
    channel_groups,
    instance_groups,
    layer_groups,
)
from normspec_reference.stable import measure
from normspec_reference.view import View


def layer_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    *,
    axes: Sequence[int],
    eps: float,
    mask: Array | None = None,
) -> Array:
    """LayerNorm: ``y = weight · (x − μ) / sqrt(σ² + ε) + bias``, with μ and σ² over `axes`.

    Parameters
    ----------
    x
        A float16, bfloat16, float32 or float64 array of any Array API library.
    weight, bias
        None, or with the sizes of `axes` in the order listed.
    axes
        The distinct axes that one group spans.
    eps
        ε, zero or positive. It has no default because frameworks disagree on one.
    mask
        Booleans that broadcast to x, True for a real element. Masked-out y is 0.

    Returns
    -------
    y
        With the shape, dtype and device of x.
    """
    return _normalise(x, weight, bias, layer_groups(tuple(x.shape), axes), eps, mask)


def rms_norm(
    x: Array, weight: Array | None, *, axes: Sequence[int], eps: float, mask: Array | None = None
) -> Array:
    """RMSNorm: ``y = weight · x / sqrt(mean(x²) + ε)``. Arguments are as in `layer_norm`."""
    return _normalise(x, weight, None, layer_groups(tuple(x.shape), axes, centred=False), eps, mask)


def group_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    *,
    num_groups: int,
    eps: float,
    channel_axis: int = 1,
    mask: Array | None = None,
) -> Array:
    """GroupNorm: a group is one of `num_groups` runs of adjacent channels of one example.

    Axis 0 is the batch, and the parameters have shape ``(C,)``. The rest is as in `layer_norm`.
    """
    groups = channel_groups(tuple(x.shape), channel_axis, num_groups)
    return _normalise(x, weight, bias, groups, eps, mask)


def instance_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    *,
    eps: float,
    channel_axis: int = 1,
    mask: Array | None = None,
) -> Array:
    """InstanceNorm: a group is one channel of one example. Arguments are as in `group_norm`."""
    return _normalise(x, weight, bias, instance_groups(tuple(x.shape), channel_axis), eps, mask)


def batch_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    *,
    channel_axis: int,
    training: bool,
    momentum: float,
    eps: float,
    mask: Array | None = None,
) -> tuple[Array, Array | None, Array | None]:
    """BatchNorm: a group is one channel of the whole batch.

    Parameters
    ----------
    weight, bias
        None, or of shape ``(C,)``.
    running_mean, running_var
        Of shape ``(C,)``. Both may be None in training.
    training
        If true, normalise by the batch's statistics; if false, by the running ones.
    momentum
        ``new = (1 − momentum) · old + momentum · batch``, with the unbiased batch variance.
    x, eps, mask
        As in `layer_norm`.

    Returns
    -------
    y, running_mean, running_var
        The statistics are updated in training and unchanged in inference.
    """
    if isinstance(momentum, Real) and not 0 <= float(momentum) <= 1:
        raise ValueError(f"momentum weights the new value and must lie in [0, 1], not {momentum}")
    view = View(x, batch_groups(tuple(x.shape), channel_axis), eps, mask)
    xp, groups, mask = view.xp, view.groups, view.mask
    running = view.running(running_mean, running_var, training=training)
    batch = measure(xp, view.x, groups, view.eps, mask, None if training else running)
    if training and running is not None:
        statistics = batch.mean, batch.variance
        mean, var = update_running(xp, running, statistics, groups, mask, momentum)
        running_mean = view.as_parameter(mean, running_mean)
        running_var = view.as_parameter(var, running_var)
    return _output(view, batch.h, x, weight, bias), running_mean, running_var


def _normalise(
    x: Array, weight: Array | None, bias: Array | None, groups: Groups, eps: float, mask: Array
) -> Array:
    view = View(x, groups, eps, mask)
    h = measure(view.xp, view.x, groups, view.eps, view.mask).h
    return _output(view, h, x, weight, bias)


def _output(view: View, h: Array, x: Array, weight: Array | None, bias: Array | None) -> Array:
    weight, bias = view.parameter(weight, "weight"), view.parameter(bias, "bias")
    return view.as_elements(affine(view.xp, h, weight, bias, view.mask), x)
