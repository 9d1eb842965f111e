"""The inside of a worker process, which the backend may crash, hang or flood."""

import gc
import os
import signal
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from multiprocessing.context import BaseContext
from typing import Any, NamedTuple

import msgspec
from threadpoolctl import ThreadpoolController

from normspec.cases.case import Case
from normspec.execution.session import Session
from normspec.judgement.outcome import Outcome
from normspec.reports.report import Settings
from normspec.running.processes import discard_output
from normspec.running.worker import Worker
from normspec_adapters import Adapter


class Target(NamedTuple):
    """All that another process needs to load a backend."""

    name: str
    arrays: str | None = None
    conventions: Mapping[str, str] = {}


class Beacon:
    """Shared memory through which a worker tells what it is running, even after it has died."""

    def __init__(self, context: BaseContext) -> None:
        self._case: Any = context.RawArray("c", 4096)
        self._numbers: Any = context.RawArray("d", 2)

    def announce(self, case: Case, patience: float) -> None:
        """Say that the backend is about to run `case`, and may take `patience` time-outs."""
        self._case.value = msgspec.json.encode(case)
        self._numbers[:] = time.monotonic(), patience

    def rest(self) -> None:
        """Say that the backend has returned."""
        self._numbers[1] = 0

    @property
    def case(self) -> Case | None:
        return msgspec.json.decode(self._case.value, type=Case) if self._case.value else None

    def overdue(self, timeout: float) -> float:
        """How long the backend has been running, if that is too long; otherwise 0."""
        since, patience = self._numbers
        waited: float = time.monotonic() - since
        return waited if 0 < timeout * patience < waited else 0


class Poisoned(Exception):
    """After an error, the process can no longer run what it ran before."""


class WatchedSession(Session):
    """A session that announces each call, and notices when an error has lasting effects."""

    def __init__(self, adapter: Adapter, beacon: Beacon) -> None:
        super().__init__(adapter)
        self._beacon = beacon
        self._known_good: Callable[[], Outcome] | None = None
        self.doubtful = False
        """Whether there has been an error, and no good call to test the process with."""

    def guard(self, case: Case, action: Callable[[], Outcome]) -> Outcome:
        # Large cases and compilers get longer, so that a slow backend is not taken for a hung one.
        slow = 10 if self.compiles or (self._known_good is None and self.adapter.library.gpu) else 1
        self._beacon.announce(case, slow * (1 + min(case.size / 50_000, 100)))
        try:
            outcome = action()
            error = next((problem for problem in outcome.problems if problem.raised), None)
            if not error and outcome.outputs and self._known_good is None:
                self._known_good = action
            if error and self._known_good and not self._known_good().outputs:
                raise Poisoned(f"{error.message}, after which every call failed")
            self.doubtful = self._known_good is None and (self.doubtful or bool(error))
        finally:
            self._beacon.rest()
        return outcome


_beacon: Beacon
_order: tuple[Target, Settings]


def start(beacon: Beacon, target: Target, settings: Settings) -> None:
    """Set up a new worker process."""
    global _beacon, _order
    _beacon, _order = beacon, (target, settings)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    discard_output()
    gc.freeze()  # The collector would otherwise walk, and so copy, all that was imported.


def serve(method: str, *arguments: Any) -> tuple[Any, bool]:
    """Call a method of this process's `Worker`, and say whether the process is in doubt."""
    worker, session = _load()
    # Workers have one thread each, but sizes are also tried on two, which kernels split work by.
    threaded = method == "tally" and arguments[0].clause.startswith("size")
    if threaded and os.environ.get("OMP_NUM_THREADS") == "1":
        with _openmp().limit(limits=2):
            return getattr(worker, method)(*arguments), session.doubtful
    return getattr(worker, method)(*arguments), session.doubtful


@cache
def _load() -> tuple[Worker, WatchedSession]:
    (name, arrays, conventions), settings = _order
    _beacon.announce(Case("", "", ()), 10)
    worker = Worker(name, settings, arrays, conventions, partial(WatchedSession, beacon=_beacon))
    assert isinstance(worker.session, WatchedSession)
    worker.session.adapter.kernels  # noqa: B018  (imports the array library while the beacon is lit)
    _beacon.rest()
    return worker, worker.session


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
