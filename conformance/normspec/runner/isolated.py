"""The inside of a worker process, which the backend may crash, hang or flood."""

import gc
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from multiprocessing.connection import Connection
from multiprocessing.context import BaseContext
from typing import Any, NamedTuple

import msgspec
from threadpoolctl import ThreadpoolController

from normspec.backend.invoke import no_result
from normspec.backend.session import Session
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.outcome import Outcome
from normspec.results.records import Settings
from normspec.runner.console import discard_output
from normspec.runner.worker import Worker
from normspec.text import printable
from normspec_adapters import Adapter, SetupError


class Target(NamedTuple):
    """All that another process needs to load a backend."""

    name: str
    arrays: str | None = None
    conventions: Mapping[str, str] = {}


class CurrentCall:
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


class Poisoned(BaseException):
    """The process can no longer be trusted, as after an error that breaks every later call.

    It is no Exception, so that Hypothesis does not take it for a failure to shrink.
    """


class WatchedSession(Session):
    """A session that announces each call, and notices when an error has lasting effects."""

    def __init__(self, adapter: Adapter, current: CurrentCall) -> None:
        super().__init__(adapter)
        self._current = current
        self._known_good: Callable[[], Outcome] | None = None
        self.deadly: Mapping[Case, str] = {}
        """Cases that took an earlier process down, and how."""
        self.unverified = False
        """Whether there has been an error, and no good call to test the process with."""

    def guard(self, case: Case, action: Callable[[], Outcome]) -> Outcome:
        if case in self.deadly:
            return no_result(Call(case, {}), self.deadly[case])
        # Large cases and compilers get longer, so that a slow backend is not taken for a hung one.
        slow = 10 if self.compiles or (self._known_good is None and self.adapter.library.gpu) else 1
        self._current.announce(case, slow * (1 + min(case.size / 50_000, 100)))
        try:
            outcome = action()
            error = next((problem for problem in outcome.problems if problem.raised), None)
            if not error and outcome.outputs and self._known_good is None:
                self._known_good = action
            if error and self._known_good and not self._known_good().outputs:
                raise Poisoned(f"left every later call failing, after it {error.message}")
            self.unverified = self._known_good is None and (self.unverified or bool(error))
        finally:
            self._current.rest()
        return outcome


def serve(pipe: Connection, current: CurrentCall, target: Target, settings: Settings) -> None:
    """Answer calls of a `Worker`'s methods, saying each time if an error may have lasted."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run decides what Ctrl-C means.
    multiprocessing.set_start_method(None, force=True)  # The backend's own pools get the default.
    discard_output()
    gc.freeze()  # The collector would otherwise walk, and so copy, all that was imported.
    try:
        request = pipe.recv()  # First, so that a failure to load is the answer to something.
        current.announce(Case("", "", ()), 10)
        watched = partial(WatchedSession, current=current)
        worker = Worker(target.name, settings, target.arrays, target.conventions, watched)
        session = worker.session
        assert isinstance(session, WatchedSession)
        session.adapter.kernels  # noqa: B018  (imports the array library while the call is timed)
        current.rest()
        while True:
            session.deadly, method, arguments = request
            with _threads(
                method == "search" or (method == "tally" and arguments[0].clause.startswith("size"))
            ):
                pipe.send((getattr(worker, method)(*arguments), session.unverified))
            if method == "search":
                session.adapter.library.forget()
            request = pipe.recv()
    except (SetupError, Poisoned) as error:
        pipe.send((error, False))
    except BaseException as error:
        pipe.send((Poisoned(printable(f"could not be judged: {error!r}")), False))


def _threads(sizes: bool) -> AbstractContextManager[Any]:
    """Sizes are tried on two threads, not the usual one, since kernels split work by them."""
    if sizes and os.environ.get("OMP_NUM_THREADS") == "1":
        limit: AbstractContextManager[Any] = _openmp().limit(limits=2)
        return limit
    return nullcontext()


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
