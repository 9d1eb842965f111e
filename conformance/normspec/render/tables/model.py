"""A table, in no particular format."""

from typing import NamedTuple


class Entry(NamedTuple):
    """One cell. Every field is plain text, which each format escapes in its own way."""

    text: str
    mark: str = ""
    """A short form of `text`, for wide tables."""
    detail: str = ""
    """A second, smaller line."""
    note: str = ""
    """A footnote."""
    style: str = ""
    """A class for style sheets. It never carries meaning alone."""
    link: str = ""
    label: str = ""
    """A word or two that stand before the text of a part."""
    parts: tuple["Entry", ...] = ()
    """A list in the place of `text`: a line for each if they have labels, or else one line."""


class Table(NamedTuple):
    """The first entry of each row is its heading. A row with nothing else heads those below."""

    head: list[Entry]
    rows: list[list[Entry]]
    legend: str = ""
    marks: bool = False
    """Whether to show entries by their marks, which the legend then explains."""
    prose: bool = False
    """Whether its cells hold sentences, which are set flush left."""

    def shown(self, entry: Entry) -> str:
        """The first line of an entry."""
        return entry.mark if self.marks and entry.mark else entry.text

    def lines(self, entry: Entry) -> list[str]:
        """An entry as plain text, without its detail."""
        parts = [f"{part.label}: " * bool(part.label) + part.text for part in entry.parts]
        if any(part.label for part in entry.parts):
            return parts
        return [", ".join(parts) or self.shown(entry)]

    @property
    def footnotes(self) -> list[str]:
        """The legend and the headings' notes, a paragraph each."""
        headings = [*self.head, *(row[0] for row in self.rows)]
        notes = " ".join(f"{e.text}: {e.note.rstrip('.')}." for e in headings if e.note)
        return [*filter(None, (self.legend, notes and f"Notes. {notes}"))]


def figure(value: float, digits: int) -> str:
    """As people write it: 0.35, 1e-5, 2.1e4."""
    if 0 < value < 0.01:
        mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa
