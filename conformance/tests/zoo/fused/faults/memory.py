"""Faults of strides, of `out`, and of reading and writing in the wrong place."""

from dataclasses import replace

import numpy as np

from zoo.call import LAYER, RMS
from zoo.fused.features import having
from zoo.fused.kinds import kind, tail
from zoo.fused.norm import Fused
from zoo.generated.kinds import BACKWARD, FORWARD, FUNCTIONS
from zoo.generated.paths import NOT_DENSE
from zoo.storage import (
    addresses,
    dense_strides,
    offset,
    overwrite,
    read,
    read_as_contiguous,
    storage,
    strides,
)


class Misreads(Fused):
    """An array is read as though it were contiguous."""

    def arguments(self, call):
        misread = read_as_contiguous(getattr(call, self.array))
        return super().arguments(replace(call, **{self.array: misread}))


class Clobbers(Fused):
    """An input serves as a workspace, and that is not declared."""

    def values(self):
        target = getattr(self.call, self.array)
        if target is not None:
            self.call = replace(self.call, **{self.array: target.copy()})
            overwrite(target, 0)
        return super().values()


def each_array(title, base, table, layouts=None):
    for array, features, functions in table:
        needs = (having(array, layouts),) if layouts else ()
        cls = type(base.__name__, (base,), {"array": array, "__doc__": base.__doc__})
        kind(features, functions, needs=needs, name=title.format(array))(cls)


each_array(
    "{}-strides-ignored",
    Misreads,
    [
        ("residual", "residual", FUNCTIONS),
        ("dsum", "dsum", BACKWARD),
        ("gate", "gate", FUNCTIONS),
        ("scale", "modulation", FUNCTIONS),
        ("shift", "modulation", FORWARD),
        ("bias", "bias", (RMS,)),
        ("running_var", "running", FORWARD),
    ],
    NOT_DENSE,
)
each_array(
    "{}-clobbered",
    Clobbers,
    [
        ("residual", "residual", FORWARD),
        ("dsum", "dsum", BACKWARD),
        ("gate", "gate", FUNCTIONS),
        ("rstd", "saved statistics", BACKWARD),
    ],
)


@kind("modulation", needs=(having("scale"),))
class OneAddedInPlace(Fused):
    """1 + scale is formed in the caller's array."""

    def forward(self):
        outputs = super().forward()
        overwrite(self.call.scale, 1 + self.call.scale)
        return outputs


class WritesContiguously(Fused):
    """A result is written as though its buffer were contiguous."""

    def write(self, buffer, values):
        if buffer is not getattr(self.call, self.array) or not buffer.size:
            return super().write(buffer, values)
        memory, wanted = storage(buffer), addresses(buffer, dense_strides(buffer), offset(buffer))
        inside = wanted < memory.size
        memory[wanted[inside]] = values[inside]
        return buffer


each_array(
    "{}-written-contiguously",
    WritesContiguously,
    [
        ("out", "out", FORWARD),
        ("residual", "residual, in place", FORWARD),
        ("x", "in place", FORWARD),
        ("dy", "in place", BACKWARD),
    ],
    NOT_DENSE,
)


class Overruns(Fused):
    """The last vector of 8 is stored whole, past the end of its buffer."""

    def write(self, buffer, values):
        if buffer is getattr(self.call, self.array) and buffer.size:
            end = addresses(buffer, strides(buffer), offset(buffer)).max() + 1
            storage(buffer)[end : end + -buffer.shape[-1] % 8] = 0
        return super().write(buffer, values)


each_array(
    "{}-overrun",
    Overruns,
    [
        ("out", "out", FORWARD),
        ("residual", "residual, in place", FORWARD),
        ("dy", "in place", BACKWARD),
    ],
)


class PartlyWritten(Fused):
    def delivered(self, y):
        written = np.ones((self.layout.groups, self.layout.width), bool)
        written[self.skipped()] = False
        np.copyto(self.call.out, y, where=self.store(written, bool))
        return self.call.out


@kind("out", **tail("width"))
class OutTailUnwritten(PartlyWritten):
    """The last elements of each group of `out` stay as they were."""

    def skipped(self):
        return np.s_[:, self.layout.width // self.block * self.block :]


@kind("out", **tail("rows"))
class OutLastRowsUnwritten(PartlyWritten):
    """The last groups of `out` stay as they were."""

    def skipped(self):
        return np.s_[self.layout.groups // self.block * self.block :]


@kind("out", needs=(having("mask"),))
class OutPaddingUnwritten(PartlyWritten):
    """What is masked out is not stored, as if `out` came zeroed."""

    def skipped(self):
        return ~self.real


@kind("out")
class OutIgnored(Fused):
    """y is returned in a new array."""

    def delivered(self, y):
        return y


@kind("out")
class OutRead(Fused):
    """It stores 0 · out + y."""

    def delivered(self, y):
        return super().delivered(self.cast(0 * self.call.out.astype(self.acc) + y, y.dtype))


class ReadsPastRow(Fused):
    """The last vector of each row is loaded whole, and what lies beyond is multiplied by 0."""

    def for_statistics(self, z):
        a = getattr(self.call, self.array)
        if (
            a is None
            or a.size == 0
            or a.shape[-1] % 8 == 0
            or self.call.parameter_axes != (a.ndim - 1,)
        ):
            return z
        steps = strides(a)
        beyond = read(a[..., :1], steps, offset(a) + a.shape[-1] * steps[-1])
        return z + 0 * beyond.astype(self.acc).reshape(-1, 1)


each_array(
    "{}-read-past-row",
    ReadsPastRow,
    [("x", "statistics", (LAYER, RMS)), ("residual", "residual", (LAYER, RMS))],
)
