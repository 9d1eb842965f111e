"""Showing how a run is getting on, and letting it be stopped."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from threading import Event, Thread
from typing import TYPE_CHECKING

from normspec.runner.console import STOP, discard_output, say
from normspec.text import printable

if TYPE_CHECKING:
    from normspec.results.records import Settings

_TERMINALS = [number for number in (1, 2) if os.isatty(number)]
_GRACE_SECONDS = 5
"""For so long, a second Ctrl-C must not cost the report that the first is about to write."""
_QUIET_SECONDS = 30.0
"""The time between lines of progress, where there is no terminal to show a bar."""


def interruptible[**P](command: Callable[P, None]) -> Callable[P, None]:
    """Let every signal that asks a command to stop do as Ctrl-C does."""

    @wraps(command)
    def watched(*arguments: P.args, **keywords: P.kwargs) -> None:
        stop_on_signals()
        command(*arguments, **keywords)

    return watched


def stop_on_signals() -> None:
    """Have Ctrl-C, a cancelled CI job and a closed terminal all set `STOP`.

    An exception could strike anywhere, in an import as well, and so lose the report.
    """
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _stop)


def _stop(*_: object) -> None:
    _leave_closed_terminals()
    if time.monotonic() > _first_stop() + _GRACE_SECONDS:
        os._exit(130)
    if not STOP.is_set():
        STOP.set()


@cache
def _first_stop() -> float:
    return time.monotonic()


def _leave_closed_terminals() -> None:
    """Every write to one would raise."""
    discard_output(number for number in _TERMINALS if not os.isatty(number))


@contextmanager
def progress(name: str, settings: "Settings") -> Iterator[Callable[[int], object]]:
    """A bar for one target's run, or else a line now and then, and the function to advance it."""
    from rich.console import Console
    from rich.progress import Progress

    from normspec.runner.plan import cells, units
    from normspec.runner.run import SEARCH_STEPS

    errors, ended = Console(stderr=True), Event()
    total = sum(len(cells(settings, unit)) + SEARCH_STEPS for unit in units(settings))
    bar = Progress(console=errors, transient=True, disable=not errors.is_interactive)
    task_id = bar.add_task(printable(name).replace("[", r"\["), total=total)
    (task,) = bar.tasks

    def write_lines() -> None:
        while not ended.wait(_QUIET_SECONDS):
            say(f"{name}: {min(task.percentage, 99):.0f}% after {task.elapsed:.0f} s")

    if bar.disable:
        Thread(target=write_lines, daemon=True).start()
    _leave_closed_terminals()
    with bar:
        try:
            yield partial(bar.advance, task_id)
        finally:
            ended.set()
            _leave_closed_terminals()
