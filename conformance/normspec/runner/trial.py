"""Inside a spare process: making calls only to see whether they kill it."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np
import psutil

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.geometry import is_valid, plainest
from normspec.checks import giant, procedures
from normspec.runner.lifetime import leave_no_core
from normspec.runner.watched import Poisoned, threads

_NUMPY_KEEPS = 7
"""NumPy holds on to so many freed blocks of each size, below 1024 bytes."""


class Tried(NamedTuple):
    """What came of some calls."""

    end: int | Poisoned | None
    """The exit status of the fork that they killed, or what they did to it. None if nothing."""
    used: bool
    """Whether the spare process has by now made any call itself, and so is no longer fresh."""


class Trial:
    """Makes calls in a fork of this process where that is safe, so that a death costs little."""

    def __init__(self, session: Session) -> None:
        self._session, self._used = session, False
        self._warm: set[Case] = set()
        leave_no_core()

    def __call__(self, cases: Sequence[Case], two_threads: bool, warm: bool) -> Tried:
        """With `warm`, a plain call is made here first."""
        if warm:
            self._warm_up(cases[0])
        make = partial(self._make, cases, two_threads=two_threads)
        if self._can_fork():
            return Tried(_in_fork(make), self._used)
        self._used = True
        make()
        return Tried(None, used=True)

    def _warm_up(self, case: Case) -> None:
        """Forks then need not build, and there is a good call by which to tell a lasting error."""
        plain, forks = plainest(case.op, case.dtype), self._can_fork()
        plain = plain.but(dy="random") if case.backward and forks else plain

        def make() -> None:
            with suppress(Exception):
                self._make([self._session.suit(plain)], two_threads=False)

        if plain not in self._warm and (not forks or _in_fork(make) is None):
            self._used = True
            make()
        self._warm.add(plain)

    def _can_fork(self) -> bool:
        """A fork has neither its parent's other threads, as JAX needs, nor its GPU."""
        gpu = self._session.adapter.library.gpu
        return sys.platform == "linux" and not gpu and psutil.Process().num_threads() == 1

    def _make(self, cases: Sequence[Case], *, two_threads: bool) -> None:
        session = self._session
        for case in cases:
            with threads(two_threads), suppress(Exception):  # None of them is a death.
                if case.size >= 2**31:
                    outcome = giant.tiled(session, case)
                elif not is_valid(case) or case.eps < 0:
                    outcome = procedures.refusal(session, case)
                elif case.steps:
                    outcome = procedures.values(session, case)
                else:
                    outcome = session.invoke(session.fill(case))
                for array in outcome.outputs.values():
                    _free_small_blocks(array.nbytes)


def _free_small_blocks(size: int) -> None:
    """Make NumPy free its spare blocks of a size, since only then is an overrun of one seen."""
    if size < 1024:
        blocks = [np.empty(size, np.uint8) for _ in range(2 * _NUMPY_KEEPS)]
        while blocks:
            blocks.pop()  # New ones take the places, and the old ones find none.


def _in_fork(action: Callable[[], None]) -> int | Poisoned | None:
    def answer(pipe: Connection) -> None:
        try:
            action()
        except BaseException as error:
            pipe.send(Poisoned.by(error))
        else:
            pipe.send(None)

    ours, theirs = multiprocessing.Pipe(duplex=False)
    with ours, theirs:
        fork = multiprocessing.get_context("fork").Process(target=answer, args=[theirs])
        fork.start()
        fork.join()
        end: int | Poisoned | None = ours.recv() if ours.poll() else fork.exitcode
    return end
