"""A table as Markdown, reST, HTML or CSV. Only HTML shows links and styles."""

import csv
import io
import re
from collections.abc import Callable
from html import escape

from normspec.render.tables.model import Entry, Table

# An underscore inside a word is plain text. The last three would become links, mentions or emoji.
_MARKDOWN = re.compile(r"[\\`*\[\]{}|~$]|(?<![^\W_])_|_(?![^\W_])|@|:(?=//|\w+:)|(?<=www)\.")
_RST = re.compile(r"[\\`*|@]|_(?![^\W_])|:(?! )")
_RST_PARAGRAPH = re.compile(r"[^\W_][\w/]*( |$)|[✓◐△✗–]")


def markdown_text(text: str) -> str:
    """Text that stays text inside a line of Markdown."""
    return _MARKDOWN.sub(r"\\\g<0>", escape(text, quote=False))


def markdown(table: Table) -> str:
    """A GitHub-flavoured pipe table."""

    def cell(entry: Entry) -> str:
        detail = f"<br><sub>{markdown_text(entry.detail)}</sub>" if entry.detail else ""
        return markdown_text(table.shown(entry)) + detail

    head, *rows = ([cell(entry) for entry in row] for row in (table.head, *table.rows))
    rule = ["---", *[":-:"] * (len(head) - 1)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
    return "\n\n".join([grid, *map(markdown_text, table.footnotes)]) + "\n"


def rst(table: Table) -> str:
    """A ``list-table``, which unlike a grid does not depend on how wide characters are."""

    def plain(text: str) -> str:
        # An escaped space shows as nothing, and stops "- x" or "1. x" from opening a list.
        guard = "" if _RST_PARAGRAPH.match(text) else "\\ "
        return guard + _RST.sub(r"\\\g<0>", text) if text else ""

    def cell(entry: Entry) -> str:
        text = plain(table.shown(entry))
        return f"| {text}\n       | {plain(entry.detail)}" if entry.detail else text

    rows = ("   * - " + "\n     - ".join(map(cell, row)) for row in (table.head, *table.rows))
    grid = "\n".join([".. list-table::", "   :header-rows: 1", "   :stub-columns: 1", "", *rows])
    return "\n\n".join([grid, *map(plain, table.footnotes)]) + "\n"


def html(table: Table) -> str:
    """A fragment of HTML, with classes to style and no styles of its own."""

    def cell(entry: Entry, tag: str = "td", attributes: str = "") -> str:
        text = escape(table.shown(entry))
        if entry.link:
            text = f'<a href="{escape(entry.link)}">{text}</a>'
        if entry.detail:
            text += f"<br><small>{escape(entry.detail)}</small>"
        if entry.style:
            attributes += f' class="{escape(entry.style)}"'
        if table.marks and entry.mark:
            attributes += f' title="{escape(entry.text)}"'
        return f"<{tag}{attributes}>{text}</{tag}>"

    head = "".join(cell(entry, "th", ' scope="col"') for entry in table.head)
    rows = (cell(first, "th", ' scope="row"') + "".join(map(cell, r)) for first, *r in table.rows)
    lines = [
        '<table class="normspec">',
        f"<thead><tr>{head}</tr></thead>",
        "<tbody>",
        *(f"<tr>{row}</tr>" for row in rows),
        "</tbody>",
        "</table>",
        *(f'<p class="normspec-note">{escape(note)}</p>' for note in table.footnotes),
    ]
    return "\n".join(lines) + "\n"


def comma_separated(table: Table) -> str:
    """Rows alone: words in place of marks, and each note beside its heading."""

    def cell(entry: Entry) -> str:
        more = "; ".join(filter(None, (entry.detail, entry.note)))
        text = f"{entry.text} ({more})" if more else entry.text
        # A spreadsheet would run it as a formula; in some locales a semicolon starts a new cell.
        return re.sub(r'(^|;)(?=[\s"]*[=+\-@])', r"\1'", text)

    out = io.StringIO()
    csv.writer(out).writerows(map(cell, row) for row in (table.head, *table.rows))
    return out.getvalue()


FORMATS: dict[str, Callable[[Table], str]] = {
    "markdown": markdown,
    "rst": rst,
    "html": html,
    "csv": comma_separated,
}
SUFFIXES = {".rst": "rst", ".rest": "rst", ".html": "html", ".htm": "html", ".csv": "csv"}
