"""A failure's output beside its true values, an element to a row, so that a phone can show both."""

import re
from collections.abc import Iterator
from html import escape
from json import loads

from normspec.results.records import Failure

MOST_ROWS = 8

# As in "y = [[1, 2]]", or for a part of a long row "y[3, 10:16] = [1, 2, 3, 4, 5, 6]".
_ARRAY = re.compile(r"(\w+)(?:\[((?:\d+, )*)(\d+):\d+\])? = ([^=…]+)")
_NUMBER = re.compile(r"[^\[\], ]+")


def table(failure: Failure) -> str:
    got, wanted = _elements(failure.got), _elements(failure.want)
    if not got or got.keys() != wanted.keys():
        return _as_written(failure)
    names = [*got]
    at_fault = next((name for name in names if f"{name} is " in failure.message), None)
    start = max(0, min(names.index(at_fault or names[0]) - 2, len(names) - MOST_ROWS))
    rows = "".join(
        f"<tr{' class="at-fault"' * (name == at_fault)}><th>{escape(name)}</th>"
        f"<td>{escape(got[name])}</td><td>{escape(wanted[name])}</td></tr>"
        for name in names[start : start + MOST_ROWS]
    )
    part = f"{MOST_ROWS} of {len(names)}" * (len(names) > MOST_ROWS)
    head = f"<thead><tr><td>{part}</td><th>got</th><th>wanted</th></tr></thead>"
    return f'<table class="values">{head}<tbody>{rows}</tbody></table>'


def _as_written(failure: Failure) -> str:
    lines = f"got     {failure.got}\nwanted  {failure.want}"
    return f'<pre class="values">{escape(lines)}</pre>' * bool(failure.got)


def _elements(text: str) -> dict[str, str]:
    """Each value by its name, such as "y[0, 1]"; nothing if the text is not one whole array."""
    if not (found := _ARRAY.fullmatch(text)):
        return {}
    name, row, start, values = found.groups("")
    try:
        nested = loads(_NUMBER.sub(r'"\g<0>"', values))
    except ValueError:
        return {}
    return {
        f"{name}[{row}{', '.join(map(str, index))}]" if index else name: value
        for index, value in _flat(nested, int(start or 0))
    }


def _flat(nested: str | list, start: int = 0) -> Iterator[tuple[tuple[int, ...], str]]:
    if isinstance(nested, str):
        yield (), nested
    else:
        for first, part in enumerate(nested, start):
            yield from (((first, *rest), value) for rest, value in _flat(part))
