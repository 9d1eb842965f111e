"""What to make of an exception from a backend."""

import re
import traceback
from types import FrameType

from normspec.text import printable
from normspec_adapters import NotApplicable
from normspec_adapters.arrays import Library

# Most libraries raise a plain RuntimeError, so the words are all there is to go by.
_OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|resource_exhausted|memoryerror|bad_alloc|alloc_failed|not enough memory"
    r"|(can't|cannot|failed to) allocate memory|malloc\] (unable|attempting) to allocate",
    re.IGNORECASE,
)
_OURS = ("normspec.", "normspec_adapters.kernels", "normspec_adapters.arrays")
_FRAMES, _LINES, _CAUSES = 30, 40, 3


class OutOfMemory(NotApplicable):
    """The case does not fit, which says nothing of whether the backend is right."""

    def __init__(self, reason: str = "there is too little memory") -> None:
        super().__init__(reason)


def require_memory(library: Library, error: BaseException) -> None:
    """Raise OutOfMemory if that is what the error means, and free what the call had taken."""
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(summary(error)):
        traceback.clear_frames(error.__traceback__)
        library.release()
        raise OutOfMemory from None


def summary(error: BaseException) -> str:
    """The error's type and message or, as a bare `assert` has none, the line that raised it."""
    text = "".join(traceback.format_exception_only(error))
    if text.strip() == "AssertionError" and (frames := traceback.extract_tb(error.__traceback__)):
        text = f"AssertionError: {frames[-1].line or frames[-1].name}"
    return text.removeprefix(f"{type(error).__module__}.")


def backend_traceback(error: BaseException, causes: int = _CAUSES) -> str:
    """The traceback without normspec's own frames, in printable lines."""
    steps = [step for step in traceback.walk_tb(error.__traceback__) if not _is_ours(step[0])]
    lines = ["Traceback (most recent call last):"] * bool(steps)
    for frame in traceback.StackSummary.extract(iter(steps[-_FRAMES:])):
        lines.append(
            "  " + printable(f'File "{frame.filename}", line {frame.lineno}, in {frame.name}')
        )
        lines += [f"    {printable(frame.line)}"] if frame.line else []
    lines += map(printable, summary(error).splitlines()[:_LINES])
    if error.__cause__ and causes:
        lines[:0] = backend_traceback(error.__cause__, causes - 1), "That caused:"
    return "\n".join(lines)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_OURS)
