"""Keeping users' text as text, and putting words together."""

from collections.abc import Sequence


def printable(text: str, limit: int = 500) -> str:
    """One line of at most `limit` characters, with control characters spelt out."""
    line = " ".join(text[: 4 * limit].split())
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def quoted(error: BaseException) -> str:
    """An exception of the user's code, with its type."""
    return printable(f"{type(error).__name__}: {error}", 300)


def listed(phrases: Sequence[str], word: str = "and") -> str:
    """Such as "a and b", or "a, b, and c"."""
    *most, last = phrases or [""]
    return f"{', '.join(most)}{',' * (len(most) > 1)} {word} {last}" if most else last
