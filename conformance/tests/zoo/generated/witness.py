"""Finding a valid call, on a given path, that shows a fault."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

import ml_dtypes
import numpy as np

from zoo.call import BATCH, GROUP, LAYER, RMS, Call, Grouping
from zoo.generated.judge import breaks, roundoff
from zoo.generated.kinds import Fault, position
from zoo.generated.paths import ABSENT, PRESENT, SIZES, free_sizes, pick, ranks, takes
from zoo.kernel import DTYPES, HALF

LARGEST = 2**22


def admitted(conditions, subject, values):
    return [v for v in values if all(c.admits(v) for c in conditions if c.subject == subject)]


def dtypes(conditions):
    mixed = any(condition.values == ("wider",) for condition in conditions)
    return admitted(conditions, "dtype", HALF if mixed else DTYPES)


@lru_cache(maxsize=8)
def admitted_sizes(conditions):
    sizes = np.arange(1, 2**18)
    for condition in conditions:
        sizes = sizes[condition.admits(sizes)]
    return sizes


def split(size, parts):
    """So many factors of `size`."""
    if parts < 2:
        return [size] * parts
    factor = next((prime for prime in (2, 3, 5) if size % prime == 0), 1)
    return [factor, *split(size // factor, parts - 1)]


def draw_outline(rng, operator, conditions):
    """A call with a shape and axes but no data, mostly small, that may meet the conditions."""
    sizes = {}
    for subject in free_sizes(operator):
        choices = admitted_sizes(tuple(c for c in conditions if c.subject == subject))
        if subject == "channels a group":
            choices = choices[: sizes["channels"]]
            choices = choices[sizes["channels"] % choices == 0]
        if not len(choices):
            return None
        sizes[subject] = int(choices[int((len(choices) + 1) ** (rng.random() ** 2)) - 1])
    rank, options = pick(rng, admitted(conditions, "rank", ranks(operator))), {}
    if operator in (LAYER, RMS):
        shape = [*split(sizes["rows"], rank - 1), sizes["width"]]
    else:
        last = admitted(conditions, "channel axis", ["first", "last"])[0] == "last"
        shape = [sizes["batch"], *split(sizes["spatial size"], rank - 2)]
        shape.insert(axis := rank - 1 if last else 1, sizes["channels"])
        options["channel_axis"] = axis
    if operator == GROUP:
        options["num_groups"] = sizes["channels"] // sizes["channels a group"]
    if prod(shape) > LARGEST:
        return None
    outline = Call(operator, np.broadcast_to(0, shape), 2.0**-17, momentum=0.25, **options)
    return outline if takes((c for c in conditions if c.subject in SIZES), outline) else None


def laid_out(a, layout):
    match layout:
        case "dense":
            return np.ascontiguousarray(a)
        case "permuted":
            return np.asfortranarray(a)
        case "strided":
            return np.stack([a, np.zeros_like(a)], axis=-1)[..., 0]
        case "broadcast":
            return np.broadcast_to(a[:1].copy(), a.shape)
    return None


@dataclass(frozen=True)
class Witness:
    """The recipe for a call, which is made afresh each time since a fault may write to it."""

    outline: Call
    dtype: str
    backward: bool
    fault: Fault
    conditions: tuple
    seed: int

    def calls(self):
        """The call and, if the fault has state, a second after the weight is updated in place."""
        rng = np.random.default_rng(self.seed)
        yield (first := self.call(rng))
        if self.fault.stateful:
            second = self.call(rng)
            if first.weight is not None:
                first.weight[...] = second.weight
            yield replace(second, weight=first.weight)

    def shows(self, function):
        call = next(self.calls())
        return is_valid(call) and takes(self.conditions, call) and breaks(function, self.calls())

    def first(self, subject, *values):
        return admitted(self.conditions, subject, values)[0]

    def moments(self, dtype):
        """The mean and standard deviation of x."""
        match self.fault.kind.data:
            case "small":
                return 0, 2.0**-5
            case "large":
                return 0, 150
            case "offset":
                # As large as the dtype can resolve, and the bound's domain allows.
                conditioned = 0.02 / (roundoff(dtype) * (self.outline.width + 8))
                return min(0.25 / float(ml_dtypes.finfo(dtype).eps), conditioned, 2.0**28), 1
        return 1, 1

    def spikes(self):
        """True at the term of each sum that the fault miscounts or leaves out."""
        outline, grouping = self.outline, self.outline.grouping
        if self.fault.kind.data == "spike in terms":
            grouping = Grouping.by(outline.x.shape, outline.parameter_axes)
        rows = np.zeros((grouping.groups, grouping.width), bool)
        rows[:, position(grouping.width, **self.fault.settings)] = True
        return grouping.restore(rows).reshape(outline.x.shape)

    def call(self, rng):
        outline, data, dtype = self.outline, self.fault.kind.data, np.dtype(self.dtype)
        shape, (mean, std) = outline.x.shape, self.moments(dtype)
        elements = {"x": rng.normal(mean, std, shape)}
        if self.backward:
            elements["dy"] = rng.normal(0.5, 1, shape) + (elements["x"] - mean) / std
        real = rng.random(shape) < 0.75
        if data.startswith("spike"):
            name, spikes = "x" if data == "spike in x" else "dy", self.spikes()
            elements[name], real = np.where(spikes, 16, elements[name] / 256), real | spikes

        sizes = [shape[axis] for axis in outline.parameter_axes]
        parameters = {"weight": rng.uniform(1.5, 3, sizes)}
        if outline.operator != RMS and not self.backward:
            parameters["bias"] = rng.uniform(-1, 1, sizes)
        if outline.operator == BATCH and self.first("running_mean", "dense", *ABSENT) == "dense":
            parameters["running_mean"] = rng.normal(mean, std, sizes)
            parameters["running_var"] = rng.uniform(0.5, 1.5, sizes) * std**2

        wider = self.first("parameter dtype", "same", "wider") == "wider"
        values = {name: a.astype(dtype) for name, a in elements.items()}
        values |= {name: a.astype(np.float32 if wider else dtype) for name, a in parameters.items()}
        return replace(
            outline,
            **{
                name: laid_out(a, self.first(name, *PRESENT, *ABSENT)) for name, a in values.items()
            },
            mask=laid_out(real, self.first("mask", *ABSENT, *PRESENT)),
            training=self.first("mode", "training", "inference") == "training",
            eps=std**2 if data == "small" else outline.eps,
        )


def is_valid(call):
    return call.training or call.running_mean is not None


def find_witness(rng, name, fault, path, make_function, make_witness=Witness):
    """Try a few calls on the path, from small to large, until one breaks a fresh function."""
    operator, conditions = name.removesuffix("_backward"), (*path, *fault.needs)
    drawn = (draw_outline(rng, operator, conditions) for _ in range(128))
    outlines = sorted(filter(None, drawn), key=lambda outline: outline.x.size)
    if not dtypes(conditions):
        return None
    spent = 0
    for attempt, outline in enumerate(outlines[:4] + outlines[4::8]):
        spent += outline.x.size
        if attempt >= 3 and spent > 2**18:
            break
        dtype, seed = pick(rng, dtypes(conditions)), int(rng.integers(2**32))
        witness = make_witness(outline, dtype, name != operator, fault, conditions, seed)
        if witness.shows(make_function()):
            return witness
    return None
