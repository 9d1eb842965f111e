"""Seeing to it that nothing which a run starts outlives it."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path
from threading import Thread
from typing import NoReturn

import psutil

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36  # of prctl(2)


def keep() -> None:
    """Make this process a worker that ends with the run, as does all that it starts.

    A worker that is stuck in C code can do nothing. So on Linux it is a fork that returns from
    here, while this process stays behind as its keeper, and at last exits as the fork did.
    """
    _leave_terminal()
    watch = Thread(target=_end_with_run, daemon=True)
    if sys.platform != "linux":
        watch.start()
        return
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # Daemons and orphans then remain our descendants.
    if not (worker := os.fork()):
        die_with_parent()
        with suppress(OSError):  # If memory runs out, let it be a worker that is killed.
            Path("/proc/self/oom_score_adj").write_text("1000")
        return
    watch.start()
    while (ended := os.wait())[0] != worker:
        pass
    kill_descendants(os.getpid())
    _exit_as(os.waitstatus_to_exitcode(ended[1]))


def die_with_parent() -> None:
    """Have Linux kill this process when the one that started it ends."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def leave_no_core() -> None:
    """Crashes that are brought about on purpose, by the hundred, should not fill the disk."""
    if sys.platform == "linux":
        _prctl(_PR_SET_DUMPABLE, 0)


def kill_descendants(pid: int) -> None:
    """Kill all that a process has started, and all that those start in the meantime."""
    killed: set[psutil.Process] = set()
    with suppress(psutil.Error):
        while found := set(psutil.Process(pid).children(recursive=True)) - killed:
            killed |= found
            for process in found:
                with suppress(psutil.Error):
                    process.kill()


@contextmanager
def sheltered() -> Iterator[None]:
    """A process that this thread starts meanwhile gets no Ctrl-C on its way to `keep`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _leave_terminal() -> None:
    """The run decides what a signal means, and one sent to its group must spare the keeper."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def _end_with_run() -> None:
    run = multiprocessing.parent_process()
    assert run
    wait([run.sentinel])
    kill_descendants(os.getpid())
    os._exit(1)


def _exit_as(status: int) -> NoReturn:
    if status < 0:
        leave_no_core()
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
