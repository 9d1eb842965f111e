"""Keeping users' text as text."""


def printable(text: str, limit: int = 500) -> str:
    """One line of at most `limit` characters, with control characters spelt out."""
    line = " ".join(text[: 4 * limit].split())
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
