"""Showing how a run is getting on, and letting it be stopped."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import TYPE_CHECKING, ParamSpec

from normspec.text import printable

if TYPE_CHECKING:
    from normspec.results.records import Settings

P = ParamSpec("P")
# A cancelled CI job keeps its partial report too.
_STOPS = (signal.SIGINT, signal.SIGTERM)


def interruptible(command: Callable[P, None]) -> Callable[P, None]:
    """Let every signal that asks a command to stop do as Ctrl-C does."""

    @wraps(command)
    def watched(*arguments: P.args, **keywords: P.kwargs) -> None:
        for stop in _STOPS:
            signal.signal(stop, _interrupt_once)
        command(*arguments, **keywords)

    return watched


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cost the report that the first is about to write."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def progress(name: str, settings: "Settings") -> Iterator[Callable[[int], object]]:
    """A bar for one target's run, and the function that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    from normspec.runner.plan import cells, units
    from normspec.runner.run import SEARCH_STEPS

    errors = Console(stderr=True)
    total = sum(len(cells(settings, unit)) + SEARCH_STEPS for unit in units(settings))
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(printable(name).replace("[", r"\["), total=total))
