"""Which operator a layer computes, on which shapes, and which of its arrays does what."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from math import prod

import numpy as np

from normspec.layers.blocks import find_blocks
from normspec.layers.calls import Call, inference_call, matching_calls
from normspec.layers.contents import EPS
from normspec.layers.fit import Fit, NoFit, fit
from normspec.layers.probe import MOST_ELEMENTS, Probe, Values
from normspec.layers.target.subject import Subject
from normspec_adapters import SetupError
from normspec_adapters.arrays.library import Shape
from normspec_adapters.operators import OPERATORS, RUNNING

_USUAL_NAMES = {
    "weight": r"(^|\.)(weight|scale|gamma)$",
    "bias": r"(^|\.)(bias|beta|offset|shift)$",
    "running_mean": r"mean[^.]*$",
    "running_var": r"var[^.]*$",
}
_FITS = 3
"""So many of the shapes that a layer takes are tried, since it may be meant for only some."""


@dataclass
class Reading:
    """What a layer was found to be."""

    probe: Probe
    fit: Fit
    call: Call
    values: dict[str, Values]
    """Those that its arrays held meanwhile."""
    roles: dict[str, str]
    """The layer's name for each of the operator's arrays that it has."""
    training: bool
    """The mode in which it was read."""
    one_plus: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def size(self) -> Shape:
        return self.call.size(self.probe.shape)

    @property
    def axes(self) -> Shape:
        """Those of the parameters, as they are written for x of any rank."""
        keywords, last = self.call.keywords, len(self.probe.shape) - 1
        channel = keywords.get("channel_axis")
        return tuple(keywords.get("axes") or [-1 if channel == last > 1 else channel])

    @property
    def only_infers(self) -> bool:
        return self.fit.formula.blocks.n == 1


def read(subject: Subject, shapes: Iterable[Shape], given: Shape | None) -> Reading:
    """On the first shape that gives a reading. Raises NoFit, or SetupError if none is taken."""
    misfits: list[NoFit] = []
    refusals: list[SetupError] = []
    for shape in shapes:
        try:
            return _read(subject, shape)
        except SetupError as refusal:
            refusals.insert(0 if shape == given else len(refusals), refusal)
        except NoFit as reason:
            misfits.append(NoFit(f"on x of shape {shape}. {reason}"))
            if len(misfits) == _FITS:
                break
    raise (misfits or refusals)[0]


def likely_shapes(subject: Subject, given: Shape | None) -> list[Shape]:
    """Small shapes of x on which the layer may show what it computes."""
    sizes = subject.contents.sizes()
    if given:
        # An axis of size 1 would hide whether groups span it, and a long one only costs time.
        own = {each for size in sizes for each in size if each > 1}
        spare = (each for each in count(3) if each not in own)
        free = [bool(own) and size not in own for size in given]
        free[0] |= len(given) > 1 and given[0] not in own
        small = tuple(next(spare) if f else size for f, size in zip(free, given, strict=True))
        grown = tuple(size if size > 1 else next(spare) for size in small)
        shapes = [grown, small, given]
    elif sizes or any(layer.built for layer in subject.contents.keras):
        shapes = [*subject.contents.shapes(), *((3, *size) for size in sizes[:3])]
    else:
        raise SetupError(
            "Nothing in the layer shows how wide it is. Give a shape of x that it takes, as in "
            "--shape 8,768, or shapes=[(8, 768)] in Python."
        )
    return [each for each in dict.fromkeys(shapes) if prod(each) <= MOST_ELEMENTS] or shapes[:1]


def ranks_of(subject: Subject, reading: Reading) -> tuple[list[int], list[int]]:
    """The ranks of x at which it forms the same groups, and those at which it forms others."""
    same, other = [len(reading.probe.shape)], list[int]()
    for shape, extents in _at_other_ranks(reading):
        try:
            probe = subject.probe(shape, reading.values, training=reading.training)
            if probe.first.shape != shape:
                continue
            x, y = probe(np.random.default_rng(0).normal(size=shape))
            at = (0,) * len(shape)
            # An output that is no number says nothing of the groups, and is for the run to judge.
            is_same = not np.isfinite(y[at]) or find_blocks(probe, x, y, at).extents == extents
        except SetupError:
            continue
        (same if is_same else other).append(len(shape))
    return sorted(same), other


def _at_other_ranks(reading: Reading) -> Iterator[tuple[Shape, Shape]]:
    """A shape of each rank, and the extents that the operator's groups have in it."""
    operator, size, axes = OPERATORS[reading.call.op], reading.size, reading.axes
    for rank in range(max(operator.least_rank, len(size)), 6):
        if rank == len(reading.probe.shape) or not all(-rank <= axis < rank for axis in axes):
            continue
        shape = [*islice((each for each in count(2) if each not in size), rank)]
        for axis, each in zip(axes, size, strict=True):
            shape[axis] = each
        own = {axis % rank for axis in axes}
        if operator.takes("axes"):
            extents = [each if axis in own else 1 for axis, each in enumerate(shape)]
        else:
            extents = [shape[0] if operator.pools_batch else 1, *shape[1:]]
            extents[axes[0]] = reading.fit.formula.blocks.extents[axes[0]]
        yield tuple(shape), (1,) * rank if reading.only_infers else tuple(extents)


def _read(subject: Subject, shape: Shape) -> Reading:
    subject.probe(shape, {}, training=subject.held.training)
    roles, rng = _running(subject, shape), np.random.default_rng(0)
    # Its own values may hide what they do, as weights of 1 or of 0 would.
    values = {
        name: rng.uniform(0.5, 2, size)
        for name, size in subject.shapes.items()
        if size and not EPS.search(name)
    }
    for role, neutral in zip(roles, (0.0, 1.0), strict=False):
        values[roles[role]] = np.full(subject.shapes[roles[role]], neutral)
    training = bool(roles) or subject.held.training
    probe = subject.probe(shape, values, training=training)
    found = fit(probe)
    reading = Reading(probe, found, _call(subject, found, roles), values, roles, training)
    _assign(reading, "weight", found.weight)
    _assign(reading, "bias", found.bias)
    return reading


def _running(subject: Subject, shape: Shape) -> dict[str, str]:
    """The running mean and variance: by name, or else by how a step of training changes them."""
    found = [[n for n in subject.shapes if re.search(_USUAL_NAMES[r], n)] for r in RUNNING]
    if not all(found) and len(subject.shapes) > 1:
        x = np.random.default_rng(0).normal(3, size=shape)
        up, down = subject.after(x, {}), subject.after(-x, {})
        changed = [n for n in up if not np.array_equal(up[n], subject.own(n), equal_nan=True)]
        even = [name for name in changed if np.allclose(up[name], down[name], 0.01, 0)]
        found = [[name for name in changed if name not in even], even]
    return (
        {role: names[0] for role, names in zip(RUNNING, found, strict=True)} if all(found) else {}
    )


def _call(subject: Subject, found: Fit, running: dict[str, str]) -> Call:
    blocks = found.formula.blocks
    varying = {a for each in (found.weight, found.bias) for a, k in enumerate(each.shape) if k > 1}
    if running:
        channels = prod(subject.shapes[running["running_mean"]])
        varying = varying or {*[a for a, k in enumerate(blocks.shape) if k == channels][:1]}
    if blocks.n == 1:
        if not running or len(varying) != 1:
            raise NoFit("It is an affine map, and not one of running statistics for each channel.")
        return inference_call(channel := varying.pop(), blocks.shape[channel])
    calls = matching_calls(blocks, found.formula.centred, varying, subject.contents.sizes())
    keeps_running = ("batch_norm", "instance_norm")
    for call in calls:
        if call.axes is not None and call.x == "x" and (call.op in keeps_running or not running):
            return call
    raise NoFit(
        f"It normalises blocks of shape {blocks.extents}, but no operator has those together with "
        f"its {'running statistics' if running else 'parameters'}. `normspec identify` says more."
    )


def _assign(reading: Reading, role: str, measured: Values) -> None:
    """Find the array that is the weight or the bias."""
    found, is_weight = reading.fit, role == "weight"
    measured = reading.call.parameter(measured, reading.probe.shape).ravel()
    error = 2 * found.precision * (abs(found.weight).max() + abs(found.bias).max())
    candidates = {
        name: values.ravel()
        for name, values in reading.values.items()
        if values.size == measured.size and name not in reading.roles.values()
    }
    matches = []
    for name, stored in candidates.items():
        for offset in (0, 1)[: 1 + is_weight]:
            # A factor common to all weights, as a wrong divisor gives, is for the run to judge.
            values = stored + offset
            gain = measured @ values / (values @ values) if is_weight else 1
            if abs(measured - gain * values).max() <= error:
                matches.append((abs(gain - 1), name, offset))
    usual = [name for name in candidates if re.search(_USUAL_NAMES[role], name)]
    if matches:
        _, reading.roles[role], offset = min(matches)
        reading.one_plus |= bool(offset)
    elif usual:
        reading.roles[role] = usual[0]
        reading.warnings.append(f"`{usual[0]}` is judged as the {role}, but does not act as one.")
    elif (np.ptp(measured) if is_weight else abs(measured).max()) > error:
        raise NoFit(f"It has a {role} that is none of its arrays, so no other can be put in.")
