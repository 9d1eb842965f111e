"""Inside a spare process: making calls only to see whether they kill it."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

import numpy as np
import psutil

from normspec.backend.session import GIANT, Session
from normspec.cases.case import Case
from normspec.cases.geometry import plainest, should_raise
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
        self._fork: _Fork | None = None
        leave_no_core()

    def __call__(self, cases: Sequence[Case], two_threads: bool, warm: bool) -> Tried:
        """With `warm`, a plain call is made here first."""
        if warm:
            self._warm_up(cases[0])
        if not self._can_fork():
            self._used = True
            self._make(cases, two_threads)
            return Tried(None, used=True)
        # Forking a framework takes longer than most calls, so a fork is kept until it dies.
        if warm and self._fork and self._fork.make(cases, two_threads) is None:
            return Tried(None, self._used)
        return Tried(self._in_new_fork(cases, two_threads), self._used)

    def _in_new_fork(self, cases: Sequence[Case], two_threads: bool) -> int | Poisoned | None:
        if self._fork:
            self._fork.close()
        fork = _Fork(self._make)
        end = fork.make(cases, two_threads)
        self._fork = fork if end is None else None
        return end

    def _warm_up(self, case: Case) -> None:
        """Forks then need not build, and there is a good call by which to tell a lasting error."""
        plain, forks = plainest(case.op, case.dtype), self._can_fork()
        plain = plain.but(dy="random") if case.backward and forks else plain
        if plain not in self._warm and (not forks or self._in_new_fork([plain], False) is None):
            self._used = True
            self._make([plain], False)
        self._warm.add(plain)

    def _can_fork(self) -> bool:
        """A fork has neither its parent's other threads, as JAX needs, nor its GPU."""
        gpu = self._session.adapter.library.gpu
        return sys.platform == "linux" and not gpu and psutil.Process().num_threads() == 1

    def _make(self, cases: Sequence[Case], two_threads: bool) -> None:
        session = self._session
        for case in cases:
            with threads(two_threads), suppress(Exception):  # None of them is a death.
                if case.size >= GIANT:
                    outcome = giant.tiled(session, case)
                elif should_raise(case):
                    outcome = procedures.refusal(session, case)
                elif case.steps:
                    outcome = procedures.values(session, case)
                elif case.but(dy="none") == plainest(case.op, case.dtype):
                    outcome = session.invoke(session.prepare(case))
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


class _Fork:
    """A fork of this process, which makes calls until one kills it."""

    def __init__(self, make: Callable[[Sequence[Case], bool], None]) -> None:
        def serve(pipe: Connection) -> None:
            self._pipe.close()
            try:
                while True:
                    make(*pipe.recv())
                    pipe.send(None)
            except BaseException as error:
                with suppress(ConnectionError):
                    pipe.send(Poisoned.by(error))

        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=serve, args=[theirs])
        with theirs:
            self._process.start()

    def make(self, cases: Sequence[Case], two_threads: bool) -> int | Poisoned | None:
        """The exit status with which the calls killed it, or what they did to it, if anything."""
        try:
            self._pipe.send((cases, two_threads))
            # A process that the backend started may hold the pipe open.
            if self._pipe not in wait([self._pipe, self._process.sentinel]):
                raise EOFError
            end: Poisoned | None = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            self._pipe.close()
            return self._process.exitcode
        if end:
            self.close()
        return end

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
