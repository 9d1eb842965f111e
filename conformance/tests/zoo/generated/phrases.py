"""Reading a printed condition back into tests of a call, from its words alone.

Where words leave room, an absent array counts as contiguous, channels-last is permuted too, "the
last axis" means that axis alone, and a matrix has its channels first.
"""

import re
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from zoo.generated.paths import SIZES, TESTS, layout, other_sizes
from zoo.generated.samples import by_channel


class UnreadableError(ValueError):
    """Printed words that the scorer does not know."""


class Phrase(NamedTuple):
    words: str
    subject: str
    holds: Callable


NOUNS = {
    "the width": SIZES["width"],
    "the size of a group": SIZES["width"],
    "the number of rows": SIZES["rows"],
    "the size of axis 0": lambda call: call.x.shape[0],
    "the number of elements": lambda call: call.x.size,
    "the spatial size": SIZES["spatial size"],
    "the number of channels": SIZES["channels"],
    "the number of channels a group": SIZES["channels a group"],
    "the batch size": SIZES["batch"],
    "num_groups": lambda call: call.num_groups,
    "batch size × spatial size": SIZES["terms a parameter"],
    "batch size × num_groups": SIZES["rows"],
    "batch size × channels": lambda call: SIZES["batch"](call) * call.channels,
}
AMOUNTS = {
    "N": "is",
    "over N": "is above",
    "at most N": "is at most",
    "from N to N": "is between",
    "a multiple of N": "is a multiple of",
    "no multiple of N": "is no multiple of",
    "no power of N": "is no power of",
}
ARRAYS = {
    "x": "x",
    "dy": "dy",
    "the weight": "weight",
    "the bias": "bias",
    "the mask": "mask",
    "a running statistic": "running_mean",
}
ADVICE = (
    r" \(if it needs .*?\)|, as if it were multiplied by zero|, so something is kept between calls"
)
LAYOUTS = ("contiguous", "channels-last", "permuted", "padded", "stepped", "reversed", "broadcast")


def numbers(words):
    return [int(number) for number in re.findall(r"\d+", words)]


def layout_name(a):
    """One of `LAYOUTS`."""
    if (coarse := layout(a)) in ("absent", "dense"):
        return "contiguous"
    if coarse == "broadcast":
        return coarse
    if coarse == "permuted":
        last = a.ndim > 2 and np.moveaxis(a, 1, -1).flags.c_contiguous
        return "channels-last" if last else coarse
    strides = a.squeeze().strides
    return "reversed" if min(strides) < 0 else "padded" if strides[-1] == a.itemsize else "stepped"


def starts_late(a):
    return a is not None and a.base is not None and a.ctypes.data > a.base.ctypes.data


def has_odd_stride(a):
    return layout(a) == "dense" and a.strides != np.empty_like(a, order="C").strides


def of_array(noun, name):
    tests = {f"is {each}": lambda a, each=each: layout_name(a) == each for each in LAYOUTS}
    tests["is permuted"] = lambda a: layout(a) == "permuted"
    tests["is misaligned"] = lambda a: (
        starts_late(a) and (a.ctypes.data - a.base.ctypes.data) % 16 > 0
    )
    tests["is not contiguous"] = lambda a: layout_name(a) != "contiguous"
    tests["does not start its buffer"] = starts_late
    tests["has an unusual stride on an axis of size 1"] = has_odd_stride
    return {f"{noun} {w}": lambda call, t=t: t(getattr(call, name)) for w, t in tests.items()}


def counts(call, grouping):
    """How many values the mask leaves in each row."""
    return [grouping.width] if call.mask is None else grouping.rows(call.mask).sum(1)


def is_trailing(call):
    return min(call.parameter_axes) == call.x.ndim - len(call.parameter_axes)


def is_negative(call):
    return (
        min(call.axes if call.operator in ("layer_norm", "rms_norm") else [call.channel_axis]) < 0
    )


def pair(yes, no, holds):
    return {yes: holds, no: lambda call: not holds(call)}


def never(_):
    return False


EARLIER_CALL = "it follows a call on arrays of the same shapes"
# Only the phrases of one subject are joined by "or".
FEATURES = {
    **{noun: of_array(noun, name) for noun, name in ARRAYS.items()},
    "rank": {
        words: lambda call, rank=rank, more=more: (
            call.x.ndim == rank or (more and call.x.ndim > rank)
        )
        for rank in range(1, 7)
        for words, more in (
            (f"x has {rank} axis", False),
            (f"x has {rank} axes", False),
            (f"x has {rank} or more axes", True),
        )
    },
    "axes": {
        "the last axis is normalised": lambda call: call.parameter_axes == (call.x.ndim - 1,),
        "there are several axes": lambda call: len(call.axes) > 1,
        "the axis is 1 but not the last": lambda call: (
            call.parameter_axes == (1,) and call.x.ndim > 2
        ),
        "the axes are not the trailing ones": lambda call: not is_trailing(call),
        "`axes` is not in ascending order": lambda call: any(np.diff(call.parameter_axes) < 0),
    },
    "channel axis": {
        **pair(
            "the channel axis is 1",
            "the channel axis is not 1",
            lambda call: call.parameter_axes == (1,),
        ),
        **pair(
            "the channel axis is the last",
            "the channel axis is not the last",
            lambda call: call.channels_last,
        ),
        "the channel axis is neither 1 nor the last": lambda call: (
            call.parameter_axes != (1,) and not call.channels_last
        ),
    },
    "long axes": {
        f"x has {least} or more axes longer than 1": lambda call, least=least: (
            call.x.squeeze().ndim >= least
        )
        for least in range(3, 7)
    },
    "equal axes": {
        "another axis is as long as the weight": lambda call: any(
            size > 1 and size in other_sizes(call)
            for size in np.take(call.x.shape, call.parameter_axes)
        )
    },
    "sign": pair("an axis is negative", "no axis is negative", is_negative),
    "weight": pair("weight is None", "weight is given", lambda call: call.weight is None),
    "bias": pair("bias is None", "bias is given", lambda call: call.bias is None),
    "running": pair(
        "the running statistics are None",
        "the running statistics are given",
        lambda call: call.running_mean is None,
    ),
    "mask": pair("there is no mask", "there is a mask", lambda call: call.mask is None),
    "mode": pair(
        "BatchNorm is in training", "BatchNorm is in inference", lambda call: call.training
    ),
    "parameter dtype": pair(
        "the parameters are float32 and x has 16 bits",
        "the parameters have 16 bits",
        lambda call: call.mixed,
    ),
    "real values": {
        "a group has one value": lambda call: 1 in counts(call, call.grouping),
        "a group is wholly masked out": lambda call: 0 in counts(call, call.grouping),
        "a channel of an example is wholly masked out": lambda call: (
            0 in counts(call, by_channel(call))
        ),
        "the batch is empty": never,
    },
    "pass": {"a gradient is taken": lambda call: call.dy is not None},
    # No path depends on these, and the samples' values are ordinary.
    "values": {
        EARLIER_CALL: never,
        "ε is 0": never,
        "momentum is 0 or 1": never,
        "x holds a NaN or an infinity": never,
        "the padding holds a NaN or an infinity": never,
        "a weight is zero, tiny or large": never,
        "a group is constant": lambda call: call.width == 1,
    },
}


def of_size(words):
    """Such as "the width is over 64 and no multiple of 64", as a phrase for each test."""
    noun, _, amounts = words.partition(" is ")
    tests = {each: AMOUNTS.get(re.sub(r"\d+", "N", each)) for each in amounts.split(" and ")}
    if noun not in NOUNS or not all(tests.values()):
        return []

    def holds(test, values):
        return lambda call: TESTS[test](NOUNS[noun](call), *values)

    return [Phrase(f"{noun} is {w}", "size", holds(t, numbers(w))) for w, t in tests.items()]


def all_contiguous(words):
    nouns = re.split(", | and ", words.removesuffix(" are contiguous"))
    if not words.endswith(" are contiguous") or not all(noun in ARRAYS for noun in nouns):
        return []
    return [phrase for noun in nouns for phrase in of_feature(f"{noun} is contiguous")]


def alternatives(words):
    """Each way to spell out a phrase such as "x has 3 or 4 axes"."""
    yield [words]
    if len(parts := re.split(", | or ", words)) > 1 and words.endswith(f" or {parts[-1]}"):
        first, *middle, last = (part.split() for part in parts)
        for i, j in product(range(len(first)), range(1, len(last) + 1)):
            yield [" ".join([*first[:i], *e, *last[j:]]) for e in (first[i:], *middle, last[:j])]


def of_feature(words):
    for spelt, (subject, known) in product(alternatives(words), FEATURES.items()):
        if all(each in known for each in spelt):
            tests = [known[each] for each in spelt]
            return [Phrase(words, subject, lambda call, tests=tests: any(t(call) for t in tests))]
    return []


def read(words):
    """The phrases that all hold of a call if the words do."""
    if not (words := re.sub(ADVICE, "", words)):
        return []
    # Commas and "and" also occur within phrases, so the longest that can be read comes first.
    for gap in reversed([*re.finditer(", and | and |, |$", words)]):
        head = words[: gap.start()]
        if phrases := of_size(head) or all_contiguous(head) or of_feature(head):
            return phrases + read(words[gap.end() :])
    raise UnreadableError(words)
