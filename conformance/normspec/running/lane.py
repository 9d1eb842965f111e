"""A worker in another process, replaced whenever the backend takes it down."""

import signal
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from multiprocessing.context import BaseContext
from threading import RLock
from typing import Any

import pebble

from normspec.cases.case import Case
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.explain import unexplained
from normspec.judgement.outcome import Problem
from normspec.reports.report import Backend, Cell, Failure, Settings
from normspec.running import isolated
from normspec.running.isolated import Beacon, Poisoned, Target
from normspec.running.tally import Tally
from normspec_adapters import SetupError

pebble.CONSTS.sleep_unit = 0.02  # how soon a dead worker is noticed

# A unit is given up after this many crashes in a row, or this many hangs in all.
_CRASHES, _HANGS = 6, 4


class Crash(Exception):
    """The worker is gone, or useless."""

    def __init__(self, message: str, case: Case | None) -> None:
        super().__init__(message)
        self.case = case


class Lane:
    """A stand-in for a `Worker`, with the same methods."""

    def __init__(self, context: BaseContext, target: Target, settings: Settings, timeout: float):
        self._context, self._target, self._settings = context, target, settings
        self._timeout = self._full_timeout = timeout
        self._beacon = Beacon(context)
        self._pool: Any = None
        self._closed, self._busy = False, RLock()
        self._unit = ("", "")
        self._crashes = self._hangs = self._doubts = 0
        self._last: Finding

    def describe(self) -> Backend:
        backend: Backend = self._setup("describe")
        return backend

    def on_gpu(self) -> bool:
        return bool(self._setup("on_gpu"))

    def tally(self, cell: Cell, drawn: Sequence[Case]) -> Tally:
        if (cell.op, cell.dtype) != self._unit:
            if self._doubts:
                self._discard()
            self._unit = (cell.op, cell.dtype)
            self._crashes = self._hangs = self._doubts = 0
        if self._crashes >= _CRASHES or self._hangs >= _HANGS:
            note = f"not run, after the backend repeatedly failed: {self._last.problem.message}"
            return Tally(note=note, findings=[self._last._replace(clause=cell.clause)])
        try:
            result: Tally = self._call("tally", cell, drawn)
        except Crash as crash:
            if crash.case is None or not crash.case.op:
                raise SetupError(f"{self._target.name} {crash} while it was loaded.") from None
            self._crashes += 1
            problem = Problem("y", str(crash), raised=True, fatal=True)
            self._last = Finding(cell.clause, cell.clause, crash.case, problem)
            return Tally(cases=1, findings=[self._last])
        self._crashes = 0 if result.cases else self._crashes
        return result

    def explain(self, findings: list[Finding]) -> list[Failure]:
        try:
            failures: list[Failure] = self._call("explain", findings)
        except Crash:
            return [unexplained(finding) for finding in findings]
        return failures

    def close(self) -> None:
        """Stop for good, even in the middle of another thread's call."""
        self._closed = True
        with self._busy:
            self._discard()

    def _setup(self, method: str) -> Any:
        try:
            return self._call(method)
        except Crash as crash:
            raise SetupError(f"{self._target.name} {crash} while it was loaded.") from None

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._busy:
            if self._closed:
                raise InterruptedError
            return self._call_worker(method, *arguments)

    def _call_worker(self, method: str, *arguments: Any) -> Any:
        if self._pool is None:
            start = (self._beacon, self._target, self._settings)
            self._pool = pebble.ProcessPool(1, 0, isolated.start, start, self._context)
        future = self._pool.schedule(isolated.serve, (method, *arguments))
        while not wait([future], 0.05).done:
            if self._closed:
                raise InterruptedError
            if waited := self._beacon.overdue(self._timeout):
                # The run has failed already, so later hangs need not be waited for so long.
                self._timeout = self._full_timeout / 10
                self._hangs += 1
                raise self._crash(f"hung: it had not returned after {waited:.0f} s")
        try:
            result, doubtful = future.result()
        except pebble.ProcessExpired as death:
            raise self._crash(_how_it_died(death.exitcode)) from None
        except (Poisoned, KeyboardInterrupt) as error:
            raise self._crash(str(error) or "raised KeyboardInterrupt") from None
        self._doubts += doubtful
        if doubtful and self._doubts <= 2:
            self._discard()
        return result

    def _crash(self, message: str) -> Crash:
        crash = Crash(message, self._beacon.case)
        self._discard()
        return crash

    def _discard(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.stop()
            pool.join()
            self._beacon = Beacon(self._context)


def _how_it_died(status: int) -> str:
    if status < 0:
        with suppress(ValueError):
            return f"crashed with {signal.Signals(-status).name}"
    return f"ended the process with status {status}"
