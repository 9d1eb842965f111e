"""Reading files that may be anything, and writing files that are never left half written."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from normspec_adapters.errors import SetupError

MAX_BYTES = 64 * 2**20


class Stored(msgspec.Struct, kw_only=True):
    """The head of every stored format. Subclasses give today's values as defaults."""

    format: str = ""
    format_version: int = 0


def require_usable(path: Path) -> None:
    """Refuse a name that no file can have: too long, with a NUL, or through a loop of links."""
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise SetupError(f"{str(path)[:400]} cannot be used: {why}.") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes."""
    require_usable(path)
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise SetupError(f"{path} is too large: the limit is {limit / 2**20:g} MiB.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. If it is text, save it as UTF-8.") from None


def read_stored[S: Stored](
    path: Path,
    kind: type[S],
    noun: str,
    *,
    parse: Callable[[str], Any] = msgspec.json.decode,
    limit: int = MAX_BYTES,
) -> S:
    """Read a versioned file, saying so if it is truncated, foreign, newer or malformed."""
    today = {field.name: field.default for field in msgspec.structs.fields(kind)}
    text = read_text(path, limit)
    try:
        content = parse(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is cut short, or is not a normspec {noun}: {error}") from None
    if not isinstance(content, dict) or content.get("format") != today["format"]:
        raise SetupError(f'{path} is not a normspec {noun}: its format is not "{today["format"]}".')
    version = content.get("format_version")
    if type(version) is not int or not 1 <= version < 2**63:
        raise SetupError(f"{path} needs a format_version; today's is {today['format_version']}.")
    if version > today["format_version"]:
        raise SetupError(
            f"{path} has the newer format version {version}, and this normspec reads up to "
            f"{today['format_version']}. Upgrade normspec."
        )
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise SetupError(f"{path} is a malformed normspec {noun}: {error}") from None


def require_writable(path: Path) -> None:
    """Refuse now a path that would lose the result later."""
    require_usable(path)
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise SetupError(f"{path} cannot be written: it is read-only, or not a regular file.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}.") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that it holds the old content or the new."""
    require_writable(path)
    target = path.resolve()
    draft = target.with_name(f".normspec-{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
