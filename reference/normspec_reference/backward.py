"""The gradients of the five operators, in closed form."""

from collections.abc import Sequence

from normspec_reference.definition import Array, input_gradient, real
from normspec_reference.groups import batch_groups, channel_groups, instance_groups, layer_groups
from normspec_reference.stable import measure
from normspec_reference.view import View

type Gradients = tuple[Array, Array | None, Array | None]


def layer_norm_backward(
    dy: Array,
    x: Array,
    weight: Array | None,
    *,
    axes: Sequence[int],
    eps: float,
    mask: Array | None = None,
) -> Gradients:
    """The gradients of `layer_norm`, given dy, the gradient of a loss with respect to y.

    With ``h = (x − μ) / s`` and ``g = weight · dy``, ``dx = (g − mean(g) − h · mean(g · h)) / s``,
    ``dweight = Σ dy · h`` and ``dbias = Σ dy``, all over real elements.

    Returns
    -------
    dx, dweight, dbias
        dx is like x, and the others like `weight`, or None without one.
    """
    return _gradients(dy, x, weight, View(x, layer_groups(tuple(x.shape), axes), eps, mask))


def rms_norm_backward(
    dy: Array,
    x: Array,
    weight: Array | None,
    *,
    axes: Sequence[int],
    eps: float,
    mask: Array | None = None,
) -> tuple[Array, Array | None]:
    """dx and dweight of `rms_norm`: as `layer_norm_backward`, without μ and ``mean(g)``."""
    groups = layer_groups(tuple(x.shape), axes, centred=False)
    return _gradients(dy, x, weight, View(x, groups, eps, mask))[:2]


def group_norm_backward(
    dy: Array,
    x: Array,
    weight: Array | None,
    *,
    num_groups: int,
    eps: float,
    channel_axis: int = 1,
    mask: Array | None = None,
) -> Gradients:
    """dx, dweight and dbias of `group_norm`; see `layer_norm_backward`."""
    groups = channel_groups(tuple(x.shape), channel_axis, num_groups)
    return _gradients(dy, x, weight, View(x, groups, eps, mask))


def instance_norm_backward(
    dy: Array,
    x: Array,
    weight: Array | None,
    *,
    eps: float,
    channel_axis: int = 1,
    mask: Array | None = None,
) -> Gradients:
    """dx, dweight and dbias of `instance_norm`; see `layer_norm_backward`."""
    groups = instance_groups(tuple(x.shape), channel_axis)
    return _gradients(dy, x, weight, View(x, groups, eps, mask))


def batch_norm_backward(
    dy: Array,
    x: Array,
    weight: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    *,
    channel_axis: int,
    training: bool,
    eps: float,
    mask: Array | None = None,
) -> Gradients:
    """dx, dweight and dbias of `batch_norm`; see `layer_norm_backward`.

    In inference the statistics are constants, so ``dx = weight · dy / sqrt(running_var + ε)``.
    """
    view = View(x, batch_groups(tuple(x.shape), channel_axis), eps, mask)
    running = view.running(running_mean, running_var, training=training)
    return _gradients(dy, x, weight, view, None if training else running)


def _gradients(
    dy: Array,
    x: Array,
    weight: Array | None,
    view: View,
    running: tuple[Array, Array] | None = None,
) -> Gradients:
    xp, groups, mask = view.xp, view.groups, view.mask
    measured = measure(xp, view.x, groups, view.eps, mask, running)
    dy = real(xp, view.elements(dy, "dy"), mask)
    g = dy if weight is None else dy * view.parameter(weight, "weight")
    dx = input_gradient(xp, g, measured.of, groups, mask, training=running is None) / measured.unit
    if weight is None:
        return view.as_elements(dx, x), None, None
    dweight, dbias = (
        view.as_parameter(xp.sum(terms, axis=groups.shared_axes, keepdims=True), weight)
        for terms in (dy * measured.h, dy)
    )
    return view.as_elements(dx, x), dweight, dbias
