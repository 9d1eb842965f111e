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
        return "<br>".join(map(markdown_text, table.lines(entry))) + detail

    head, *rows = ([cell(entry) for entry in row] for row in (table.head, *table.rows))
    rule = ["---", *["---" if table.prose else ":-:"] * (len(head) - 1)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
    return "\n\n".join([grid, *map(markdown_text, table.footnotes)]) + "\n"


def rst(table: Table) -> str:
    """A ``list-table``, which unlike a grid does not depend on how wide characters are."""

    def plain(text: str) -> str:
        # An escaped space shows as nothing, and stops "- x" or "1. x" from opening a list.
        guard = "" if _RST_PARAGRAPH.match(text) else "\\ "
        return guard + _RST.sub(r"\\\g<0>", text) if text else ""

    def cell(entry: Entry) -> str:
        first, *rest = map(plain, [*table.lines(entry), *filter(None, [entry.detail])])
        return "\n       | ".join([f"| {first}", *rest]) if rest else first

    rows = ("   * - " + "\n     - ".join(map(cell, row)) for row in (table.head, *table.rows))
    grid = "\n".join([".. list-table::", "   :header-rows: 1", "   :stub-columns: 1", "", *rows])
    return "\n\n".join([grid, *map(plain, table.footnotes)]) + "\n"


def html(table: Table) -> str:
    """A fragment of HTML, with classes to style and no styles of its own."""

    def linked(entry: Entry) -> str:
        text = escape(table.shown(entry))
        return f'<a href="{escape(entry.link)}">{text}</a>' if entry.link else text

    def cell(entry: Entry, tag: str = "td", attributes: str = "") -> str:
        detail = f"<small>{escape(entry.detail)}</small>" * bool(entry.detail)
        if any(part.label for part in entry.parts):
            items = (f"<li><b>{escape(p.label)}:</b> {linked(p)}</li>" for p in entry.parts)
            text = f"<ul>{''.join(items)}</ul>{detail}"
        else:
            text = ", ".join(map(linked, entry.parts or [entry])) + (detail and f"<br>{detail}")
        if entry.style:
            attributes += f' class="{escape(entry.style)}"'
        if table.marks and entry.mark:
            attributes += f' title="{escape(entry.text)}"'
        return f"<{tag}{attributes}>{text}</{tag}>"

    def row(first: Entry, *rest: Entry) -> str:
        scope = ' scope="row"' if rest else f' colspan="{len(table.head)}"'
        return cell(first, "th", scope) + "".join(map(cell, rest))

    head = "".join(cell(entry, "th", ' scope="col"') for entry in table.head)
    lines = [
        '<table class="normspec">',
        f"<thead><tr>{head}</tr></thead>",
        "<tbody>",
        *(f"<tr>{row(*entries)}</tr>" for entries in table.rows),
        "</tbody>",
        "</table>",
        *(f'<p class="normspec-note">{escape(note)}</p>' for note in table.footnotes),
    ]
    return "\n".join(lines) + "\n"


def comma_separated(table: Table) -> str:
    """Rows alone: words in place of marks, and each note beside its heading."""

    def cell(entry: Entry) -> str:
        more = "; ".join(filter(None, (entry.detail, entry.note)))
        text = " | ".join(table._replace(marks=False).lines(entry)) + f" ({more})" * bool(more)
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
