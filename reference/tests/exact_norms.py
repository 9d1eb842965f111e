"""The five operators in 60-digit arithmetic, by plain loops that share nothing with the reference.

Arrays are NumPy arrays of mpmath numbers, used only as containers.
"""

from collections import defaultdict

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 60


def exact(array):
    if array is None:
        return None
    values = [mp.mpf(float(value)) for value in array.flat]
    return np.array(values, dtype=object).reshape(array.shape)


def locate(op, index, shape, options):
    """The group of the element at `index`, and the index of its parameters."""
    if op in ("layer_norm", "rms_norm"):
        axes = [axis % len(shape) for axis in options["axes"]]
        group = tuple(i for axis, i in enumerate(index) if axis not in axes)
        return group, tuple(index[axis] for axis in axes)
    axis = options.get("channel_axis", 1)
    channel = index[axis]
    if op == "batch_norm":
        return channel, channel
    if op == "instance_norm":
        return (index[0], channel), channel
    return (index[0], channel * options["num_groups"] // shape[axis]), channel


def forward(op, x, weight, bias, running, mask, options):
    """y, and the new running mean and variance if `running` holds the old ones."""
    groups = defaultdict(list)
    for index in np.ndindex(x.shape):
        if mask is None or mask[index]:
            group, parameter = locate(op, index, x.shape, options)
            groups[group].append((index, parameter))
    y = np.zeros(x.shape, dtype=object)
    new = [statistic.copy() for statistic in running]
    for group, members in groups.items():
        n = len(members)
        mean = 0 if op == "rms_norm" else sum(x[index] for index, _ in members) / n
        squares = sum((x[index] - mean) ** 2 for index, _ in members)
        variance = squares / n
        if running and not options["training"]:
            mean, variance = running[0][group], running[1][group]
        elif running:
            for statistic, batch in zip(new, (mean, squares / max(n - 1, 1)), strict=True):
                statistic[group] += (batch - statistic[group]) * options["momentum"]
        for index, parameter in members:
            y[index] = (x[index] - mean) / mp.sqrt(variance + options["eps"])
            if weight is not None:
                y[index] *= weight[parameter]
            if bias is not None:
                y[index] += bias[parameter]
    return [y, *new]


def derivative(loss, array):
    """The derivative of `loss` by each element of `array`, found numerically."""

    def moved(index, step):
        copy = array.copy()
        copy[index] += step
        return loss(copy)

    slopes = [mp.diff(lambda step, i=i: moved(i, step), 0) for i in np.ndindex(array.shape)]
    return np.array(slopes, dtype=object).reshape(array.shape)
