"""Laying out rows that stand for many layers."""

import re
from collections.abc import Sequence
from itertools import groupby
from textwrap import fill

from normspec.text import printable

_WIDTH = 100
_NUMBER = re.compile(r"(\d+)")


def patterns(paths: Sequence[str]) -> list[str]:
    """The paths, with those that differ in one number as one, such as ``h.{0-4,7}.norm``."""
    parts = [tuple(_NUMBER.split(path)) for path in dict.fromkeys(paths)]
    # From the last number to the first, so that whole blocks are gathered too.
    for at in range(max(map(len, parts)) - 2, 0, -2):
        alike: dict[tuple[str, ...], list[str]] = {}
        for each in parts:
            alike.setdefault(
                (*each[:at], "", *each[at + 1 :]) if at < len(each) else each, []
            ).extend(each[at : at + 1])
        parts = [
            (*key[:at], _runs(numbers), *key[at + 1 :]) if numbers else key
            for key, numbers in alike.items()
        ]
    return [printable("".join(each), 200) for each in parts]


def table(head: Sequence[str], rows: Sequence[tuple[Sequence[str], Sequence[str]]]) -> list[str]:
    """Each row is its cells, and paragraphs to go under them."""
    cells = [[printable(cell, 200) for cell in row] for row in (head, *(row for row, _ in rows))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    indent, lines = " " * (widths[0] + 2), []
    for row, paragraphs in zip(cells, [(), *(each for _, each in rows)], strict=True):
        lines.append("  ".join(map(str.ljust, row, widths)).rstrip())
        lines += [paragraph(each, indent) for each in paragraphs]
    return lines


def paragraph(text: str, indent: str = "") -> str:
    line = printable(text, 4000)
    return fill(
        line,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """To two digits, and without an exponent at 100%."""
    return f"{float(f'{100 * share:.2g}'):g}%"


def _runs(numbers: list[str]) -> str:
    if len(numbers) == 1:
        return numbers[0]
    ordered = enumerate(sorted(numbers, key=int))
    runs = [[n for _, n in run] for _, run in groupby(ordered, lambda p: int(p[1]) - p[0])]
    return "{" + ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs) + "}"
