"""What every command does about the paths that it is given."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from normspec_adapters.errors import SetupError

_REPORT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format"\s*:\s*"normspec-report"')


class Command(TyperCommand):
    """A command that leaves no old report behind."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Before parsing, since a bad option ends the command there.
        if "--help" not in args and any("--json" in each.opts for each in self.params):
            _remove_old_report(args)
        if any("\0" in word for word in args):
            raise SetupError("An argument has a NUL character, which no name can have.")
        return super().parse_args(ctx, args)


def checking_paths(command: Callable[..., None]) -> Callable[..., None]:
    """Have a command explain a path that cannot be used."""

    @wraps(command)
    def checked(**given: Any) -> None:
        from normspec.files import require_usable

        for value in given.values():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, Path):
                    require_usable(each)
        try:
            command(**given)
        except OSError as error:  # A target, say, is a path only to the code that loads it.
            if error.filename is None:
                raise
            name = str(error.filename)[:400]
            raise SetupError(f"{name} cannot be used: {error.strerror}.") from None

    return checked


def _remove_old_report(args: list[str]) -> None:
    """So that however this command ends, an earlier report cannot be taken for its own."""
    words = [w for arg in args for w in (arg.split("=", 1) if arg.startswith("--") else [arg])]
    places = [at for at in range(1, len(words)) if words[at - 1] == "--json"]
    if not places:
        return
    path = words[places[-1]]
    inputs = (word for at, word in enumerate(words) if at not in places and os.path.exists(word))
    # A path that cannot be used is refused later, with the reason.
    with suppress(OSError, ValueError):
        if not _is_own_report(path) or any(os.path.samefile(path, each) for each in inputs):
            return
        try:
            os.unlink(os.path.realpath(path))
        except PermissionError:  # of the folder
            os.truncate(path, 0)


def _is_own_report(path: str) -> bool:
    """Whether it is a report, and not one that was made read-only to keep it."""
    if not (os.path.isfile(path) and os.access(path, os.W_OK)):
        return False
    with open(path, "rb") as file:
        return bool(_REPORT.match(file.read(1024)))
