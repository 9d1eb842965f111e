"""A search for valid calls that meet some conditions and break others."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod
from random import Random

import numpy as np

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS, Call, Grouping
from zoo.generated.judge import argument_names, arrays
from zoo.generated.paths import ARRAYS, SIZES, one_of
from zoo.generated.witness import Witness, laid_out, split
from zoo.kernel import HALF

LAYOUTS = ("dense", "permuted", "strided", "broadcast", "channels-last", "swapped", "padded")
LAYOUTS += ("reversed", "offset", "unit stride")
RESTARTS, STEPS = 6, 250


def arranged(a, layout):
    """As `laid_out`, with more layouts."""
    match layout:
        case "channels-last" | "swapped" if a.ndim > 1:
            to = -1 if layout == "channels-last" else 0
            return np.moveaxis(np.ascontiguousarray(np.moveaxis(a, 1, to)), to, 1)
        case "channels-last" | "swapped":
            return a
        case "padded":
            return np.concatenate([a, np.zeros_like(a)], axis=-1)[..., : a.shape[-1]]
        case "reversed":
            return a[..., ::-1].copy()[..., ::-1]
        case "broadcast":  # Writable, so that a weight can be updated in place.
            first = a[:1].copy()
            return np.ndarray(a.shape, a.dtype, first, strides=(0, *first.strides[1:]))
        case "offset":
            return np.concatenate([a.ravel()[:1], a.ravel()])[1:].reshape(a.shape)
        case "unit stride":
            strides = [
                7 * a.itemsize if n == 1 else s for n, s in zip(a.shape, a.strides, strict=True)
            ]
            return np.ndarray(a.shape, a.dtype, a.copy(), strides=strides)
    return laid_out(a, layout)


@lru_cache(maxsize=4096)
def blank(shape, dtype, layout):
    return arranged(np.zeros(shape, dtype), layout)


def by_channel(call):
    """GroupNorm's channels of each example, and the other operators' groups."""
    if call.operator != GROUP:
        return call.grouping
    return Grouping.by(call.x.shape, (0, *call.parameter_axes))


def masked(real, call, hidden):
    """`real`, with two values in each channel unless `hidden` names what is to be left."""
    channels = by_channel(call)
    rows = channels.rows(real | (hidden == "nothing"))
    rows[:, :2] = True
    rows[0] &= hidden != "a channel"
    if hidden in ("a group", "all but one"):
        rows.reshape(call.groups, -1)[0] = np.arange(call.width) < (hidden == "all but one")
    return np.ascontiguousarray(channels.restore(rows))


@dataclass(frozen=True)
class Sample:
    """The recipe for a call, of which most can be told without making its data."""

    function: str
    sizes: tuple
    """Rows and width; or batch size, groups, channels a group and spatial size."""
    choices: dict

    @property
    def operator(self):
        return self.function.removesuffix("_backward")

    @property
    def is_valid(self):
        chosen = self.choices
        axes = chosen["axes"]
        return (
            all(-chosen["rank"] <= axis < chosen["rank"] for axis in axes)
            and len({axis % chosen["rank"] for axis in axes}) == len(axes)
            and (chosen["mode"] == "training" or chosen["running_mean"] != "absent")
            and (chosen["parameter dtype"] == "same" or chosen["dtype"] in HALF)
            and prod(self.sizes) < 2**48
        )

    def _outline(self, most):
        """With no size of the recipe, and no axis but that of the channels, above `most`."""
        rank, shift = self.choices["rank"], self.choices["rank"] * self.choices["negative"]
        axes = [axis % rank for axis in self.choices["axes"]]
        spelt = tuple(axis - shift for axis in axes)
        if self.operator in (LAYER, RMS):
            rows, width = self.sizes
            inner = [min(n, most) for n in split(width, len(axes))]
            outer, options = split(rows, rank - len(axes)), {"axes": spelt}
        else:
            batch, groups, each, spatial = self.sizes
            inner = [min(groups, most) * min(each, most)]
            outer, options = [batch, *split(spatial, rank - 2)], {"channel_axis": spelt[0]}
            options["num_groups"] = min(groups, most) if self.operator == GROUP else None
        shape = [inner.pop() if a in axes else min(outer.pop(0), most) for a in range(rank)]
        return Call(self.operator, nothing(tuple(shape)), 2.0**-17, momentum=0.25, **options)

    @cached_property
    def outline(self):
        """The call's shape and axes."""
        return self._outline(2**48)

    @cached_property
    def miniature(self):
        """A tiny call that is like it in all but its sizes and data."""
        call, chosen, given = self._outline(2), self.choices, {}
        wider = chosen["parameter dtype"] == "wider"
        sizes = tuple(call.x.shape[axis] for axis in call.parameter_axes)
        for name in {*argument_names(self.function)} & {*ARRAYS} - {"mask"}:
            each = name in ("x", "dy")
            dtype = "float32" if wider and not each else chosen["dtype"]
            given[name] = blank(call.x.shape if each else sizes, dtype, self.layout(name))
        if chosen["mask"] != "absent":
            given["mask"] = self.mask(np.ones(call.x.shape, bool), call)
        return replace(call, training=chosen["mode"] == "training", **given)

    def layout(self, name):
        return self.choices[name.replace("_var", "_mean")]

    def mask(self, real, call):
        return arranged(masked(real, call, self.choices["hidden"]), self.layout("mask"))

    def meets(self, condition):
        sized = condition.subject in (*SIZES, "size")
        return bool(condition.holds(self.outline if sized else self.miniature))

    def witness(self, fault):
        """The call with data: that on which the fault shows best, or else ordinary data."""
        chosen, backward = self.choices, self.function != self.operator
        if chosen["data"] == "ordinary":
            fault = replace(fault, kind=replace(fault.kind, data="ordinary"))
        given = [one_of(subject, (chosen[subject],)) for subject in ("mode", "parameter dtype")]
        conditions = *given, one_of("mask", ("dense",))
        return Arranged(self.outline, chosen["dtype"], backward, fault, conditions, 0, self)

    def __str__(self):
        call, chosen = self.outline, self.choices
        words = [f"{chosen['dtype']} {call.x.shape}", f"axes {call.parameter_axes}"]
        words += [f"{call.num_groups} groups"] * (self.operator == GROUP)
        words += [chosen["mode"]] * (self.operator == BATCH)
        words += ["float32 parameters"] * self.miniature.mixed
        words += [f"{n} {self.layout(n)}" for n in ARRAYS if n in argument_names(self.function)]
        words += [f"hiding {chosen['hidden']}"] * (chosen["mask"] != "absent")
        return ", ".join([*words, f"{chosen['data']} data"])


@lru_cache(maxsize=4096)
def nothing(shape):
    return np.broadcast_to(False, shape)


@dataclass(frozen=True)
class Arranged(Witness):
    sample: Sample

    def call(self, rng):
        call, sample = super().call(rng), self.sample
        given = {name: arranged(a, sample.layout(name)) for name, a in arrays(call).items()}
        return replace(call, **given | {"mask": sample.mask(call.mask, call)})


def choices(operator, dtypes):
    """The ways in which calls differ beside their sizes, the usual first."""
    optional, pooled = (*LAYOUTS, "absent", "absent"), operator == BATCH
    if operator in (LAYER, RMS):
        least, axes = 1, [(-1,), (-1,), (-2, -1), (1,), (0, -1), (-1, -2)]
    else:
        least, axes = 2 + (operator == INSTANCE), [(1,), (1,), (-1,), (2,), *[(0,)] * pooled]
    return {
        "dtype": dtypes,
        "rank": (3, *range(least, 7)),
        "axes": axes,
        "negative": (False, True),
        **dict.fromkeys(("x", "dy"), LAYOUTS),
        **dict.fromkeys(("weight", "bias"), optional),
        "running_mean": [layout for layout in optional if layout != "broadcast"],
        "mask": ("absent", *optional),
        "hidden": ("some", "some", "nothing", "all but one", "a group", "a channel"),
        "parameter dtype": ("same", "wider"),
        "mode": ("training", "inference")[: 1 + pooled],
        "data": ("telling", "telling", "ordinary"),
    }


def resized(random, sample, numbers):
    """With one size changed: often so that it, or a product of sizes, is at one of `numbers`."""
    sizes = list(sample.sizes)
    at = random.choice([i for i in range(len(sizes)) if i != 2 or sample.operator == GROUP])
    size = round(2 ** (18 * random.random() ** 3))
    if numbers and random.random() < 0.6:
        target = random.choice(numbers) * random.choice([1, 1, 1, 2, 3, size])
        target += random.choice([-1, 0, 0, 1])
        others = prod(n for i, n in enumerate(sizes) if i != at and random.random() < 0.3)
        size = (target + random.choice([0, others - 1])) // others
    sizes[at] = max(size, 1)
    return replace(sample, sizes=tuple(sizes))


def search(function, dtypes, meeting, breaking=(), numbers=(), largest=np.inf):
    """Calls that meet and break all that they should, from walks that never get further away."""
    random, operator = Random(0), function.removesuffix("_backward")
    options = choices(operator, tuple(dtypes))
    wanted = [*((each, True) for each in meeting), *((each, False) for each in breaking)]

    def misses(sample):
        too_large = sample.outline.x.size > largest
        return 2 * too_large + sum(sample.meets(each) != holds for each, holds in wanted)

    def changed(sample):
        if random.random() < 0.45:
            return resized(random, sample, numbers)
        name = random.choice(list(options))
        value = random.choice([options[name][0], *[random.choice(options[name])] * 3])
        return replace(sample, choices=sample.choices | {name: value})

    usual = {name: values[0] for name, values in options.items()}
    for _ in range(RESTARTS):
        sample = Sample(function, (2, 4) if operator in (LAYER, RMS) else (2, 2, 1, 4), usual)
        fewest = misses(sample)
        for _ in range(STEPS):
            other = changed(changed(sample))
            if other.is_valid and (missed := misses(other)) <= fewest:
                sample, fewest = other, missed
                if not missed:
                    yield sample
