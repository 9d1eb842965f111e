"""Shared memory through which workers tell what they have run, even after they have died."""

import os
from multiprocessing.context import BaseContext
from typing import Any, NamedTuple

import msgspec

from normspec.cases.case import Case

_CALLS, _BYTES = 512, 2048


class Logged(NamedTuple):
    """One call of the backend."""

    case: Case | None
    """None for the loading of the target."""
    pid: int
    owner: int
    """The process that the run started, of which that one may be a fork."""
    first: bool
    """Whether the process has yet to get a result from this function in this dtype."""


class CallLog:
    """The latest calls. Several processes may write to it, but only one at a time."""

    def __init__(self, context: BaseContext) -> None:
        self._calls: Any = context.RawArray("c", _CALLS * _BYTES)
        self._lengths: Any = context.RawArray("i", _CALLS)
        self._seconds: Any = context.RawArray("d", _CALLS)
        self._count: Any = context.RawValue("q")
        self._running: Any = context.RawValue("q")
        self._slowest: Any = context.RawValue("d")
        self.owner = 0

    def begin(self, case: Case | None, *, first: bool = True) -> None:
        """Say that the backend is about to run `case`."""
        packed = msgspec.msgpack.encode(Logged(case, os.getpid(), self.owner, first))
        at = (self.count + 1) % _CALLS
        self._calls[at * _BYTES : at * _BYTES + len(packed)] = packed
        self._lengths[at], self._seconds[at] = len(packed), 0
        self._count.value += 1
        self._running.value = self.count

    def end(self, seconds: float = 0) -> None:
        """Say that the call is over, and how long it took if it gave a result."""
        self._running.value = 0
        self._seconds[self.count % _CALLS] = seconds
        self._slowest.value = max(self.slowest, seconds)

    def __getitem__(self, number: int) -> Logged:
        at = number % _CALLS
        packed = self._calls[at * _BYTES : at * _BYTES + self._lengths[at]]
        return msgspec.msgpack.decode(packed, type=Logged)

    @property
    def count(self) -> int:
        """The number of the latest call. The first is 1."""
        return int(self._count.value)

    @property
    def running(self) -> int:
        """The number of the call that is under way, or 0."""
        return int(self._running.value)

    @property
    def slowest(self) -> float:
        return float(self._slowest.value)

    def recent(self) -> list[tuple[Logged, float]]:
        """The calls that are remembered, oldest first, with the seconds of each."""
        # Not quite all, since a worker may be writing over the oldest.
        numbers = range(max(0, self.count - _CALLS // 2) + 1, self.count + 1)
        return [(self[each], self._seconds[each % _CALLS]) for each in numbers]
