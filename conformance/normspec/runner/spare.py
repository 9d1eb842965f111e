"""A second process, in which calls are tried to see whether they kill it."""

import multiprocessing
from bisect import bisect_left
from collections.abc import Sequence
from multiprocessing.context import BaseContext

from normspec.cases.case import Case
from normspec.cases.geometry import plainest
from normspec.runner.deaths import Death, damaged
from normspec.runner.isolated import Request
from normspec.runner.processes import checked_heap
from normspec.runner.supervised import Died, Order, WorkerProcess
from normspec.runner.trial import Tried


class Spare:
    """On a `checked` heap, where glibc has one, an overrun kills the very call that made it."""

    def __init__(self, context: BaseContext, order: Order, *, checked: bool) -> None:
        # The check is chosen when a program starts, so no fork of the server will do.
        self._process = (
            WorkerProcess(multiprocessing.get_context("spawn"), order, checked_heap)
            if checked
            else WorkerProcess(context, order)
        )
        self._used = False
        self.two_threads = False
        self.losses = 0
        """How often the process had to be replaced, which is dear."""

    def foresee(self, case: Case, followers: int) -> Death | None:
        """How the case would kill a worker, at once or within so many plain calls, if it would."""
        used, losses = self._used, self.losses
        death = self._try(_followed(case, followers), warm=True)
        if death and death.kind == "crash" and used and self.losses > losses:
            self.losses = losses  # It counts once, and only if the case is to blame.
            death = self.afresh(_followed(case, followers))
        if death and followers and not self._try([case], warm=True):
            death = death._replace(message=damaged(death))
        return death and death._replace(calls=[case])

    def afresh(self, cases: Sequence[Case]) -> Death | None:
        """How these calls kill a process that has made no others, if they do."""
        if self._used:
            self.discard()
        return self._try(cases, warm=False)

    def culprit(self, calls: Sequence[Case]) -> Case | None:
        """The earlier call for which a process died in the last, if making them again shows it."""
        kills = self._kills
        if not kills(calls):
            return None
        # The shortest run of the latest calls that still kills begins with one that matters.
        start = bisect_left(range(len(calls)), True, 1, key=lambda at: not kills(calls[at:])) - 1
        suspect = calls[start]
        stand_in = plainest(suspect.op, suspect.dtype)
        # Unless any call would do in its place, as when something runs out after so many.
        return None if stand_in != suspect and kills([stand_in, *calls[start + 1 :]]) else suspect

    def followers(self, culprit: Case) -> int | None:
        """How many plain calls it takes for the harm that a call does to show, if any do."""
        plain = plainest(culprit.op, culprit.dtype)
        number = next((n for n in (0, 4, 32) if self._kills(_followed(culprit, n))), None)
        return None if number and self._kills(_followed(plain, 2 * number)) else number

    def discard(self) -> None:
        self._process.discard()
        self._used = False

    def _kills(self, cases: Sequence[Case]) -> bool:
        death = self.afresh(cases)
        return death is not None and death.kind == "crash"

    def _try(self, cases: Sequence[Case], *, warm: bool) -> Death | None:
        try:
            tried: Tried = self._process.call(
                Request("trial", (cases, self.two_threads, warm))
            ).result
        except Died as died:
            self._used, self.losses = False, self.losses + 1
            return died.death._replace(calls=cases)
        self._used = tried.used
        return None if tried.end is None else self._process.death(tried.end)._replace(calls=cases)


def _followed(case: Case, followers: int) -> list[Case]:
    return [case, *[plainest(case.op, case.dtype)] * followers]
