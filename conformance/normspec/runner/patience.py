"""Telling a call that is slow from one that hangs."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import psutil

from normspec.cases.case import Case
from normspec.cases.geometry import extent, is_valid
from normspec.runner.call_log import CallLog
from normspec.runner.console import say

# The time-outs that a small call gets: if it does nothing; if it computes, or may well be
# building; and if a process that it started, such as a compiler, computes.
_IDLE, _BUSY, _HELPED = 2, 5, 15
_ELEMENTS = 50_000
"""So many elements earn a call its time once more."""
_MARGIN = 4
"""A call may take this many times what the backend's speed so far leads one to expect."""
_MOST = 1000
"""No expectation earns a call more time-outs than this."""
_WORKING = 0.03
"""The share of a core above which a process is doing more than polling."""


@dataclass(frozen=True)
class Patience:
    """How long a worker's calls may take."""

    timeout: float
    compiles: bool = False
    """Whether any call may be building."""
    confirming: bool = False
    """Whether a call has seemed to hang, so that all get twice as long."""
    hung: Collection[str] = ()
    """The functions that are known to hang. They have failed already, and get one time-out."""


class Vigil:
    """The wait for one call."""

    def __init__(self, log: CallLog, name: str, patience: Patience) -> None:
        self.number = log.running
        self._log, self._name, self._patience = log, name, patience
        self.waited, self._checked = 0.0, time.monotonic()
        self._next_look = self._next_word = patience.timeout / 4
        self._cpu: tuple[float, float] | None = None
        self._earned, self._last_busy = _IDLE, 0.0

    def is_hung(self) -> bool:
        """Ask this many times a second."""
        now, timeout = time.monotonic(), self._patience.timeout
        # A gap means that the run was suspended, and perhaps the call with it.
        self.waited, self._checked = self.waited + min(now - self._checked, 1), now
        if self.waited < self._next_look:
            return False
        self._next_look = self.waited + timeout / 4
        self._look()
        limit = self._limit()
        if max(self._next_word, timeout / 2) <= self.waited < limit:
            self._next_word = 2 * self.waited + timeout
            case = self._log[self.number].case
            say(
                f"waiting for {self._name}{f': {describe(case)}' if case else ' to load'}: "
                f"{self.waited:.1f} s so far, of at least {limit:.1f} s (--timeout {timeout:g})"
            )
        return self.waited >= limit and self._log.running == self.number

    def _look(self) -> None:
        """See who has used the processor since the last look."""
        before, self._cpu = self._cpu, _cpu_seconds(self._log[self.number].pid)
        enough = _WORKING * self._patience.timeout / 4
        for earns, then, now in zip((_BUSY, _HELPED), before or (), self._cpu, strict=False):
            if now - then > enough:
                self._earned, self._last_busy = max(self._earned, earns), self.waited

    def _limit(self) -> float:
        (case, *_, first), patience = self._log[self.number], self._patience
        unit = patience.timeout * (1 + min(case.size / _ELEMENTS, 100) if case else 1)
        expected = min(_MARGIN * self._expected(case), _MOST * patience.timeout) if case else 0
        if case and case.function in patience.hung:
            return max(unit, expected)
        times = 2 if patience.confirming or not case else 1
        least = max(unit * (_BUSY if first or patience.compiles else _IDLE), expected)
        working = min(times * unit * self._earned, self._last_busy + times * unit * _IDLE)
        return max(times * least, working)

    def _expected(self, case: Case) -> float:
        """As long as the slowest call yet, or as the most similar ones would take at this size."""
        similar = sorted(
            (_growth(earlier, case), seconds)
            for (earlier, *_, first), seconds in self._log.recent()
            if earlier and earlier.size and earlier.function == case.function
            if seconds and not first
        )
        scaled = [growth * seconds for growth, seconds in similar[:5]]
        return max(self._log.slowest, median(scaled or [0]))


def describe(case: Case) -> str:
    return f"{case.function}, {case.dtype}, shape {case.shape}"


def _growth(earlier: Case, case: Case) -> float:
    """An interpreter's time grows with the elements, the groups or their width."""
    sizes = [(c.size, *extent(c)) if is_valid(c) else (c.size,) for c in (earlier, case)]
    return max(1, *(now / max(then, 1) for then, now in zip(*sizes, strict=False)))


def _cpu_seconds(pid: int) -> tuple[float, float]:
    """The processor time of a process, and that of all its descendants, living or ended."""
    own = others = 0.0
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        times = process.cpu_times()
        own, others = sum(times[:2]), sum(times[2:4])
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                others += sum(child.cpu_times()[:4])
    return own, others
