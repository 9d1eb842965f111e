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


class Table(NamedTuple):
    """The first entry of each row is its heading."""

    head: list[Entry]
    rows: list[list[Entry]]
    legend: str = ""
    marks: bool = False
    """Whether to show entries by their marks, which the legend then explains."""

    def shown(self, entry: Entry) -> str:
        """The first line of an entry."""
        return entry.mark if self.marks and entry.mark else entry.text

    @property
    def footnotes(self) -> list[str]:
        """The legend and the headings' notes, a paragraph each."""
        headings = [*self.head, *(row[0] for row in self.rows)]
        notes = " ".join(f"{e.text}: {e.note.rstrip('.')}." for e in headings if e.note)
        return [*filter(None, (self.legend, notes and f"Notes. {notes}"))]
