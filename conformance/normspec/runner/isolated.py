"""The inside of a worker process, which the backend may crash, hang or flood."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Mapping
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from normspec.cases.case import Case
from normspec.results.records import Settings
from normspec.runner.call_log import CallLog
from normspec.runner.console import discard_output
from normspec.runner.lifetime import keep
from normspec.runner.trial import Trial
from normspec.runner.watched import Poisoned, Ruling, WatchedSession, threads
from normspec.runner.worker import Worker
from normspec_adapters import SetupError


class Target(NamedTuple):
    """All that another process needs to load a backend."""

    name: str
    arrays: str | None = None
    conventions: Mapping[str, str] = {}


class Request(NamedTuple):
    """A call of one of a `Worker`'s methods, or of a `Trial`."""

    method: str
    arguments: tuple[Any, ...] = ()
    two_threads: bool = False
    ask: bool = False
    """Whether to send each case to the run first, and wait for its `Ruling`."""


class Answer(NamedTuple):
    """What a request came to."""

    result: Any
    unverified: bool
    """Whether an error may have had lasting effects."""
    compiles: bool


def serve(
    pipe: Connection, errors: Connection, log: CallLog, target: Target, settings: Settings
) -> None:
    """Answer requests. What the backend writes to stderr goes to `errors`."""

    def ask(case: Case) -> Ruling:
        pipe.send(case)
        ruling: Ruling = pipe.recv()
        return ruling

    discard_output()
    gc.freeze()  # The collector would otherwise walk, and so copy, all that was imported.
    log.owner = os.getpid()
    keep()
    if sys.platform != "win32":
        os.dup2(errors.fileno(), 2)
    # For the backend's own pools. Only a fork has a file's functions, whose module no import finds.
    multiprocessing.set_start_method("fork" if sys.platform == "linux" else None, force=True)
    try:
        request = pipe.recv()  # First, so that a failure to load is the answer to something.
        log.begin(None)
        watched = partial(WatchedSession, log=log)
        worker = Worker(target.name, settings, target.arrays, target.conventions, watched)
        session = worker.session
        assert isinstance(session, WatchedSession)
        session.adapter.kernels  # noqa: B018  (imports the array library while the call is timed)
        log.end()
        trial = cache(partial(Trial, session))
        while True:
            session.ask = ask if request.ask else None
            method = trial() if request.method == "trial" else getattr(worker, request.method)
            with threads(request.two_threads):
                result = method(*request.arguments)
            pipe.send(Answer(result, session.unverified, session.compiles))
            if request.method == "search":
                session.adapter.library.forget()
            request = pipe.recv()
    except SetupError as error:
        pipe.send(error)
    except BaseException as error:
        pipe.send(Poisoned.by(error))
