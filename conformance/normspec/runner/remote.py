"""A worker in another process, replaced whenever the backend takes it down."""

import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from threading import RLock
from typing import Any

from normspec.cases.case import Case
from normspec.cases.geometry import plainest
from normspec.cases.space import Choices
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.explain import unexplained
from normspec.oracle.outcome import Problem
from normspec.results.records import Backend, Cell, Coverage, Failure, Settings
from normspec.runner import isolated
from normspec.runner.console import STOP
from normspec.runner.isolated import CurrentCall, Poisoned, Target
from normspec.runner.search import Searched
from normspec.runner.tally import Tally
from normspec_adapters import SetupError

# A unit is given up after this many crashes in a row, or this many hangs in all.
_CRASHES, _HANGS = 6, 3
_RETRY_SECONDS = 10
"""How long a unit may spend on starting again after crashes, in order to blame and shrink them."""


class Crash(Exception):
    """The worker is gone, or useless."""

    def __init__(self, message: str, case: Case) -> None:
        super().__init__(message)
        self.case = case


@dataclass
class _Trouble:
    """What the backend has done to its workers during one unit."""

    unit: tuple[str, ...] = ()
    deadly: dict[Case, str] = field(default_factory=dict)
    """The cases that are known to crash, and how."""
    seconds: float = 0
    crashes: int = 0
    hangs: int = 0
    unverified: int = 0
    last: Finding | None = None

    @property
    def hopeless(self) -> bool:
        return self.crashes >= _CRASHES or self.hangs >= _HANGS

    def fatal(self, clause: str, crash: Crash) -> Tally:
        """The tally of a clause whose cases were lost to a crash."""
        self.crashes += 1
        problem = Problem("y", str(crash), raised=True, fatal=True)
        self.last = Finding(clause, clause, crash.case, problem)
        return Tally(cases=1, findings=[self.last])


class RemoteWorker:
    """A stand-in for a `Worker`, with the same methods."""

    def __init__(self, context: Any, target: Target, settings: Settings, timeout: float):
        self._context, self._target, self._settings = context, target, settings
        self._timeout = timeout
        self._process: Any = None
        self._closed, self._busy = False, RLock()
        self._trouble = _Trouble()

    def describe(self) -> Backend:
        backend: Backend = self._call("describe")
        return backend

    def on_gpu(self) -> bool:
        return bool(self._call("on_gpu"))

    def ops(self) -> set[str]:
        ops: set[str] = self._call("ops")
        return ops

    def tally(self, cell: Cell, earlier: Sequence[Case]) -> Tally:
        trouble = self._begin(cell.op, cell.dtype)
        if trouble.last and trouble.hopeless:
            note = f"not run, after the backend repeatedly failed: {trouble.last.problem.message}"
            return Tally(note=note, findings=[trouble.last._replace(clause=cell.clause)])
        try:
            result: Tally = self._despite_crashes("tally", cell, earlier)
        except Crash as crash:
            return trouble.fatal(cell.clause, crash)
        trouble.crashes = 0 if result.cases else trouble.crashes
        return result

    def search(
        self, plain: Case, known: Sequence[Finding], draws: Sequence[Choices], again: bool
    ) -> Searched:
        trouble, tallies = self._begin(plain.op, plain.dtype), {}
        try:
            if not trouble.hopeless:
                searched: Searched = self._despite_crashes("search", plain, known, draws, again)
                return searched
        except Crash as crash:
            tallies["size.any"] = trouble.fatal("size.any", crash)
        left_out = ["nothing more: the backend crashes or hangs"]
        return Searched(tallies, Coverage(plain.function, plain.dtype, 0, 0, left_out))

    def explain(self, findings: list[Finding]) -> list[Failure]:
        self._begin(findings[0].case.op)
        try:
            failures: list[Failure] = self._despite_crashes("explain", findings)
        except Crash:
            return [unexplained(finding) for finding in findings]
        return failures

    def close(self) -> None:
        """Stop for good, even in the middle of another thread's call."""
        self._closed = True
        with self._busy:
            self._discard()

    def _begin(self, *unit: str) -> _Trouble:
        """Units start afresh, so that their verdicts do not depend on which worker runs them."""
        if unit != self._trouble.unit:
            if self._trouble.unverified:
                self._discard()
            self._trouble = _Trouble(unit)
        return self._trouble

    def _despite_crashes(self, method: str, *arguments: Any) -> Any:
        """Start the call again after each crash, with that case marked as an error."""
        trouble = self._trouble
        while True:
            started = time.monotonic()
            try:
                return self._call(method, *arguments)
            except Crash as crash:
                trouble.seconds += time.monotonic() - started
                case = crash.case
                simplest = case == plainest(case.op, case.dtype)
                hopeless = simplest or case in trouble.deadly or trouble.hangs
                if hopeless or trouble.seconds > _RETRY_SECONDS:
                    raise
                trouble.deadly[case] = str(crash)

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._busy:
            if self._closed or STOP.is_set():
                raise InterruptedError
            return self._call_worker(method, *arguments)

    def _call_worker(self, method: str, *arguments: Any) -> Any:
        # A bare process rather than a pool: which case died, and how, must be known exactly.
        if self._process is None:
            self._current = CurrentCall(self._context)
            self._pipe, theirs = self._context.Pipe()
            order = (theirs, self._current, self._target, self._settings)
            self._process = self._context.Process(target=isolated.serve, args=order)
            self._process.start()
            theirs.close()
        trouble, process = self._trouble, self._process
        try:
            self._pipe.send((trouble.deadly, method, arguments))
            while not wait([self._pipe, process.sentinel], 0.05):
                if self._closed or STOP.is_set():
                    raise InterruptedError
                # After a hang the unit has failed already, so more need not be waited for so long.
                if waited := self._current.overdue(self._timeout / (4 if trouble.hangs else 1)):
                    trouble.hangs += 1
                    raise self._crash(f"hung: no answer after {waited:.1f} s; see --timeout")
            if not self._pipe.poll():
                raise EOFError
            result, unverified = self._pipe.recv()
        except (EOFError, ConnectionError):
            process.join(1)
            raise self._crash(_how_it_died(process.exitcode)) from None
        if isinstance(result, SetupError):
            raise result
        if isinstance(result, Poisoned):
            raise self._crash(str(result))
        trouble.unverified += unverified
        if unverified and trouble.unverified <= 2:
            self._discard()
        return result

    def _crash(self, message: str) -> Exception:
        case = self._current.case
        self._discard()
        if case is None or not case.op:
            return SetupError(f"{self._target.name} {message} while it was loaded.")
        return Crash(message, case)

    def _discard(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()
            self._pipe.close()


def _how_it_died(status: int | None) -> str:
    if status is not None and status < 0:
        with suppress(ValueError):
            return f"crashed with {signal.Signals(-status).name}"
    return f"ended the process with status {status}"
