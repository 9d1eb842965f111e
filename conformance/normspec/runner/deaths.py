"""The ways in which a backend takes its process down."""

import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from normspec.cases.case import Case

Kind = Literal[
    "crash",
    "hang",
    "lasting",  # an error after which the process is of no use
    "memory",  # there was too little of it
    "killed",  # by SIGKILL, with no sign that it was for lack of memory
]
# The last words of C++ and of Rust.
_NO_MEMORY = re.compile(rb"std::bad_alloc\W*$|memory allocation of \d+ bytes failed")
_BAD_HEAP = re.compile(
    rb"(free|alloc|munmap_chunk|consolidate)\(\): |corrupted (size|double)|double free|malloc: "
)
_OVERRUN = "the heap is damaged, as by a write past the end of an array"


class Death(NamedTuple):
    """How a process ended."""

    kind: Kind
    message: str
    calls: Sequence[Case] = ()
    """The latest that it made. It died in the last of them, or after it."""

    @property
    def is_crash(self) -> bool:
        """Whether the backend itself brought it about, and at once."""
        return self.kind in ("crash", "lasting")

    @property
    def of_heap(self) -> bool:
        """Whether the allocator found damage, which any earlier call may have done."""
        return self.message.endswith(_OVERRUN)


def death_of(status: int | None, last_words: bytes, *, system_killed: bool) -> Death:
    """Read an exit status, with the end of stderr and whether the OOM killer has struck."""
    name = ""
    if status is not None and status < 0:
        with suppress(ValueError):
            name = signal.Signals(-status).name
    if name == "SIGKILL":
        return Death("memory" if system_killed else "killed", "was killed with SIGKILL")
    if name == "SIGABRT" and _NO_MEMORY.search(last_words):
        return Death("memory", "aborted for lack of memory")
    if name == "SIGABRT" and _BAD_HEAP.search(last_words):
        return Death("crash", f"crashed with SIGABRT: {_OVERRUN}")
    if name:
        return Death("crash", f"crashed with {name}")
    return Death("crash", f"ended the process with status {status}")


def damaged(death: Death) -> str:
    """What to say of the earlier call that brought a death about."""
    return f"damaged the process, so that a later call {death.message}"


def oom_kills() -> int:
    """How many processes Linux has killed for lack of memory, within a cgroup's limit or not."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0
