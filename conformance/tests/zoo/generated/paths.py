"""Code paths: the conditions by which a dispatcher chooses a kernel, and how they are drawn."""

from math import prod
from typing import NamedTuple

import numpy as np

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import BF16, F16, F32, F64, HALF

NOT_DENSE = ("strided", "permuted", "broadcast")
PRESENT = ("dense", *NOT_DENSE)
ABSENT = ("absent",)
ARRAYS = ("x", "dy", "weight", "bias", "running_mean", "running_var", "mask")


def layout(a):
    if a is None:
        return "absent"
    if a.flags.c_contiguous:
        return "dense"
    if any(stride == 0 and size > 1 for stride, size in zip(a.strides, a.shape, strict=True)):
        return "broadcast"
    return "permuted" if a.transpose(np.argsort(a.strides)).flags.f_contiguous else "strided"


def other_sizes(call):
    """The sizes of the axes along which one weight serves every element."""
    axes = call.parameter_axes
    return [size for axis, size in enumerate(call.x.shape) if axis not in axes]


def is_plain(call):
    """Whether it is the call that a fast path is written for."""
    usual = call.x.ndim - 1 if call.operator in (LAYER, RMS) else 1
    return (
        call.parameter_axes == (usual,)
        and call.weight is not None
        and call.mask is None
        and all(layout(getattr(call, name)) in ("dense", "absent") for name in ARRAYS)
    )


# What can be told from the shape and the axes alone.
SIZES = {
    "rank": lambda call: call.x.ndim,
    "width": lambda call: call.width,
    "rows": lambda call: call.groups,
    "batch": lambda call: prod(other_sizes(call)[:1]),
    "channels": lambda call: call.channels,
    "spatial size": lambda call: prod(other_sizes(call)[1:]),
    "channels a group": lambda call: call.channels // call.num_groups,
    "terms a parameter": lambda call: prod(other_sizes(call)),
}
SUBJECTS = {
    **SIZES,
    **{name: lambda call, name=name: layout(getattr(call, name)) for name in ARRAYS},
    "dtype": lambda call: call.x.dtype.name,
    "parameter dtype": lambda call: "wider" if call.mixed else "same",
    "channel axis": lambda call: "last" if call.channels_last else "first",
    "mode": lambda call: "training" if call.training else "inference",
    "call": lambda call: "plain and dense" if is_plain(call) else "other",
}
# Each takes an array of sizes too.
TESTS = {
    "is": lambda value, *choices: np.isin(value, choices) if np.ndim(value) else value in choices,
    "is above": lambda value, low: value > low,
    "is at most": lambda value, high: value <= high,
    "is between": lambda value, low, high: (low <= value) & (value <= high),
    "is a multiple of": lambda value, step: value % step == 0,
    "is no multiple of": lambda value, step: value % step != 0,
    "is no power of": lambda value, _: value & (value - 1) != 0,
}


class Condition(NamedTuple):
    subject: str
    test: str
    values: tuple

    def admits(self, value):
        return TESTS[self.test](value, *self.values)

    def holds(self, call):
        return self.admits(SUBJECTS[self.subject](call))

    def overlaps(self, other):
        """Whether both decide the same thing. A size can have one range and one divisor."""
        tests = self.test, other.test
        apart = "is" not in tests and sum("multiple" in test for test in tests) == 1
        return self.subject == other.subject and not apart

    def __str__(self):
        values = (" or " if self.test == "is" else " and ").join(map(str, self.values))
        return f"{self.subject} {self.test} {'present' if self.values == PRESENT else values}"


def one_of(subject, values):
    return Condition(subject, "is", values)


def takes(path, call):
    return all(condition.holds(call) for condition in path)


# The powers of two between which a threshold lies.
OCTAVES = {
    "width": (2, 16),
    "rows": (0, 16),
    "batch": (0, 10),
    "channels": (1, 12),
    "spatial size": (2, 16),
    "channels a group": (0, 7),
}
MODEL_WIDTHS = (64, 128, 384, 512, 576, 768, 896, 1024, 1152, 1280, 1536, 1600, 2048, 2304, 2560)
MODEL_WIDTHS += (2880, 3072, 3584, 4096, 5120, 6144, 7168, 8192, 12288, 16384)
MODEL_CHANNELS = (3, 32, 64, 96, 128, 192, 256, 320, 384, 512, 640, 960, 1024, 1280, 2048)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def free_sizes(operator):
    """The sizes that together make up a call's shape."""
    if operator in (LAYER, RMS):
        return ["width", "rows"]
    return ["batch", "channels", "spatial size"] + ["channels a group"] * (operator == GROUP)


def ranks(operator):
    return (3, 4, 5) if operator == INSTANCE else (2, 3, 4, 5)


def draw_threshold(rng, operator):
    subject = pick(rng, free_sizes(operator))
    low = rng.uniform(*OCTAVES[subject])
    octaves = np.array([low, low + rng.uniform(0.6, 3)])
    if rng.random() < 0.5:
        octaves = octaves.round()
    low, high = (round(2**octave) for octave in octaves)
    above = Condition(subject, "is above", (low,))
    at_most = Condition(subject, "is at most", (low,))
    # Dispatchers most often ask whether a size has outgrown a kernel.
    return pick(rng, [above, above, at_most, Condition(subject, "is between", (low + 1, high))])


def draw_divisor(rng, operator):
    subject = pick(rng, free_sizes(operator))
    step = 2 ** int(rng.integers(1, OCTAVES[subject][1] // 2 + 1))
    return Condition(subject, pick(rng, ["is a multiple of", "is no multiple of"]), (step,))


def draw_model_width(rng, operator):
    if operator in (LAYER, RMS):
        return one_of("width", (pick(rng, MODEL_WIDTHS),))
    return one_of("channels", (pick(rng, MODEL_CHANNELS),))


def draw_feature(rng, operator, backward):
    features = {
        "rank": [(rank,) for rank in ranks(operator)],
        "dtype": [F16, BF16, F32, F64, HALF],
        "parameter dtype": [("wider",)],
        "call": [("plain and dense",)],
        "x": [NOT_DENSE, ("strided",), ("permuted",)],
        "weight": [ABSENT, ABSENT, NOT_DENSE],
        "mask": [PRESENT],
    }
    if backward:
        features["dy"] = [NOT_DENSE, ("permuted",), ("broadcast",)]
    elif operator != RMS:
        features["bias"] = [ABSENT]
    if operator not in (LAYER, RMS):
        features["channel axis"] = [("last",)]
    if operator == BATCH:
        features |= {"mode": [("inference",)], "running_mean": [ABSENT]}
    subject = pick(rng, list(features))
    return one_of(subject, pick(rng, features[subject]))


def draw_condition(rng, operator, backward):
    """Half of all conditions are on a size, and half on a feature."""
    if rng.random() < 0.5:
        return draw_feature(rng, operator, backward)
    return pick(rng, [draw_threshold] * 7 + [draw_divisor] * 2 + [draw_model_width])(rng, operator)


def draw_path(rng, operator, backward, length, given):
    """Conditions that repeat neither each other nor a feature that is `given` already."""
    features, path = [condition for condition in given if condition.test == "is"], []
    while len(path) < length:
        condition = draw_condition(rng, operator, backward)
        if not any(condition.overlaps(other) for other in features + path):
            path.append(condition)
    return tuple(path)
