"""Refreshing the tables that stand between markers in someone's own document."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from pathlib import Path

from normspec.files import read_text, write_atomically
from normspec_adapters.errors import SetupError

# How each format writes a comment, as a pattern and as an example.
_COMMENTS = {
    "markdown": (r"<!--(.*)-->", "<!-- {} -->"),
    "html": (r"\s*<!--(.*)-->", "<!-- {} -->"),
    "rst": (r"\.\. (.*)", ".. {}"),
}
_MARKER = re.compile(r"(/?)normspec-table\b:?\s*(.*)", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})(.*)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def refresh(path: Path, format: str, table: Callable[[str], str], *, write: bool = True) -> bool:
    """Put ``table(kind)`` between each pair of markers, and say whether any was stale.

    `kind` is what the opening marker names, or "". Every other byte stays as it was.
    """
    if format not in _COMMENTS:
        raise SetupError(f"Only Markdown, reST and HTML can hold markers, not {format}.")
    old = _LINE.findall(read_text(path))
    new: list[str] = []
    done = 0
    for start, end, kind in _regions(path, old, format):
        try:
            text = f"\n{table(kind)}\n"
        except SetupError as error:
            raise SetupError(f"{path}, line {start + 1}: {error}") from None
        newline = old[start][len(old[start].rstrip("\r\n")) :]
        new += [*old[done : start + 1], text.replace("\n", newline)]
        done = end
    content = "".join([*new, *old[done:]])
    stale = content != "".join(old)
    if stale and write:
        bom = BOM_UTF8 if path.read_bytes().startswith(BOM_UTF8) else b""
        write_atomically(path, bom + content.encode())
    return stale


def _regions(path: Path, lines: list[str], format: str) -> list[tuple[int, int, str]]:
    """The indices of each opening and closing line, and the kind of table between them."""
    pattern, comment = _COMMENTS[format]
    opening, closing = comment.format("normspec-table: overview"), comment.format("/normspec-table")
    regions = []
    start, kind = None, ""
    for index, line in _outside_fences(lines) if format == "markdown" else enumerate(lines):
        inside = re.fullmatch(pattern, line.rstrip())
        if not (marker := inside and _MARKER.fullmatch(inside[1].strip())):
            continue
        if marker[1]:
            if start is None:
                raise SetupError(
                    f"{path}, line {index + 1}: this marker closes nothing. "
                    f"Put `{opening}` on a line above it."
                )
            regions.append((start, index, kind))
            start = None
        elif start is None:
            start, kind = index, marker[2]
        else:
            break
    if start is not None:
        raise SetupError(
            f"{path}, line {start + 1}: this marker is not closed. "
            f"Put `{closing}` on a line below it."
        )
    if not regions:
        raise SetupError(
            f"{path} has no marked table. Where it should go, put these two lines, unindented: "
            f"`{opening}` and `{closing}`."
        )
    return regions


def _outside_fences(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Markers in a code block are an example, and are left alone."""
    fence = ""
    for index, line in enumerate(lines):
        found = _FENCE.match(line)
        if found and not fence:
            fence = found[1]
        elif found and found[1].startswith(fence) and not found[2].strip():
            fence = ""
        elif not fence:
            yield index, line
