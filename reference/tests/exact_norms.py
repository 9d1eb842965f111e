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


def normalise(op, x, weight, bias, running, mask, options):
    """y, the new running statistics if `running` holds the old ones, and each group's μ and 1/s."""
    groups, batches = defaultdict(list), defaultdict(list)
    for index in np.ndindex(x.shape):
        group, parameter = locate(op, index, x.shape, options)
        if weight is not None and weight.ndim > np.size(parameter):  # One for each head.
            parameter = index[-weight.ndim :]
        groups[group] += [(index, parameter)] if mask is None or mask[index] else []
    y, statistics = np.zeros(x.shape, dtype=object), np.full((2, len(groups)), mp.nan)
    for number, (_, members) in enumerate(sorted(groups.items())):
        if not members:
            continue
        n, channel = len(members), members[0][1]
        mean = 0 if op == "rms_norm" else sum(x[index] for index, _ in members) / n
        squares = sum((x[index] - mean) ** 2 for index, _ in members)
        variance = squares / n
        if running and not options["training"]:
            mean, variance = running[0][channel], running[1][channel]
        elif running:
            batches[channel].append((mean, squares / max(n - 1, 1)))
        s = mp.sqrt(variance + options["eps"])
        statistics[:, number] = mean, 1 / s
        for index, parameter in members:
            y[index] = (x[index] - mean) / s
            if weight is not None:
                y[index] *= weight[parameter]
            if bias is not None:
                y[index] += bias[parameter]
    new = [statistic.copy() for statistic in running]
    for channel, pairs in batches.items():
        for statistic, batch in zip(new, zip(*pairs, strict=True), strict=True):
            statistic[channel] += (sum(batch) / len(batch) - statistic[channel]) * options[
                "momentum"
            ]
    return y, new, statistics


def forward(op, x, weight, bias, running, mask, options):
    """A list of y and any new running statistics."""
    y, new, _ = normalise(op, x, weight, bias, running, mask, options)
    return [y, *new]


ACTIVATIONS = {
    "relu": lambda a: max(a, 0),
    "silu": lambda a: a / (1 + mp.exp(-a)),
    "gelu": lambda a: a * mp.ncdf(a),
    "gelu_tanh": lambda a: a / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (a + 0.044715 * a**3))),
}


def fused_forward(op, arrays, options):
    """Every output of a fused kernel, by name, and NaN where it is unspecified."""
    x, mask = arrays["x"], options.get("mask", np.ones(arrays["x"].shape, bool))
    z = x + arrays.get("residual", 0)
    outputs = {"sum": z} if "residual" in arrays else {}
    gate = np.frompyfunc(ACTIVATIONS["silu"], 1, 1)(arrays["gate"]) if "gate" in arrays else 1
    if options.get("gating") == "before":
        z, gate = z * gate, 1
    running = {name: arrays[name] for name in ("running_mean", "running_var") if name in arrays}
    parameters = arrays["weight"], arrays["bias"]
    a, new, (mean, rstd) = normalise(op, z, *parameters, [*running.values()], mask, options)
    outputs |= zip(running, new, strict=True)
    if options.get("training", True):
        outputs |= {"rstd": rstd} if op == "rms_norm" else {"rstd": rstd, "mean": mean}
    a = a * (1 + arrays.get("scale", 0)) + arrays.get("shift", 0)
    a = np.frompyfunc(ACTIVATIONS.get(options.get("activation"), lambda a: a), 1, 1)(a)
    y = np.where(mask, a * gate, 0)
    return outputs | {"y": y, "amax": np.array([max(abs(y).flat)])}


def derivative(loss, array):
    """The derivative of `loss` by each element of `array`, found numerically."""

    def moved(index, step):
        copy = array.copy()
        copy[index] += step
        return loss(copy)

    slopes = [mp.diff(lambda step, i=i: moved(i, step), 0) for i in np.ndindex(array.shape)]
    return np.array(slopes, dtype=object).reshape(array.shape)
