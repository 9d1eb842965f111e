"""What passes between a run and whoever is watching it. This imports little, to be there early."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from threading import Event

from normspec.text import printable

STOP = Event()
"""Set when the run is asked to stop. It then ends at once, with what it has found."""


def say(text: str) -> None:
    """Write one line to stderr, if anyone is still reading."""
    with suppress(OSError):
        sys.stderr.write(f"normspec: {printable(text)}\n")
        return
    discard_output([2])  # Python would otherwise exit with 120, for want of flushing it.


def discard_output(streams: Iterable[int] = (1, 2)) -> None:
    """Send this process's output and errors, from any language, nowhere."""
    with open(os.devnull, "wb") as nowhere:
        for number in streams:
            os.dup2(nowhere.fileno(), number)
