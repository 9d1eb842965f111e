"""A session whose every call the run can see, and forbid."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from normspec.backend.invoke import no_result
from normspec.backend.session import Session
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.outcome import Outcome
from normspec.runner.call_log import CallLog
from normspec.text import printable
from normspec_adapters import Adapter, NotApplicable

Ruling = str | NotApplicable | None
"""How a call would kill the process, or why it is to be left out. None lets it be made."""


class Poisoned(BaseException):
    """The process can no longer be trusted, as after an error that breaks every later call.

    It is no Exception, so that Hypothesis does not take it for a failure to shrink.
    """

    @staticmethod
    def by(error: BaseException) -> "Poisoned":
        """What to report of an exception that nothing has caught."""
        unjudged = Poisoned(printable(f"could not be judged: {error!r}"))
        return error if isinstance(error, Poisoned) else unjudged


class WatchedSession(Session):
    """A session that logs each call, and notices when an error has lasting effects."""

    def __init__(self, adapter: Adapter, log: CallLog) -> None:
        super().__init__(adapter)
        self._log = log
        self._known_good: Callable[[], Outcome] | None = None
        self._answered: set[tuple[str, str]] = set()
        self.ask: Callable[[Case], Ruling] | None = None
        """Asked before each call, once the backend has taken a process down."""
        self.unverified = False
        """Whether there has been an error, and no good call to test the process with."""

    def guard(self, case: Case, action: Callable[[], Outcome]) -> Outcome:
        ruling = self.ask(case) if self.ask else None
        if isinstance(ruling, NotApplicable):
            raise ruling
        if ruling:
            return no_result(Call(case, {}), ruling)
        kernel, seconds, started = (case.function, case.dtype), 0.0, time.monotonic()
        self._log.begin(case, first=kernel not in self._answered)
        try:
            outcome = action()
            error = next((problem for problem in outcome.problems if problem.raised), None)
            if not error and outcome.outputs:
                self._known_good = self._known_good or action
                self._answered.add(kernel)
                seconds = time.monotonic() - started
            if error and self._known_good and not self._known_good().outputs:
                raise Poisoned(f"left every later call failing, after it {error.message}")
            self.unverified = self._known_good is None and (self.unverified or bool(error))
        finally:
            self._log.end(seconds)
        return outcome


def threads(two: bool) -> AbstractContextManager[Any]:
    """Sizes are tried on two threads, not the usual one, since kernels split work by them."""
    if two and os.environ.get("OMP_NUM_THREADS") == "1":
        limit: AbstractContextManager[Any] = _openmp().limit(limits=2)
        return limit
    return nullcontext()


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
