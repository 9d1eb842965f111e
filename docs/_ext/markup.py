"""Small pieces that the generated pages share."""

from functools import cache
from html import escape

from normspec.spec import clauses, spec_folder
from normspec.text import printable


def text(words: str) -> str:
    """Words from a report, as HTML."""
    return escape(printable(words, 2000))


def raw(html: str) -> str:
    """HTML as a block of a Markdown page."""
    return "```{raw} html\n" + html.replace("`", "&#96;") + "\n```\n"


@cache
def clause_address(id: str) -> str:
    """Where a clause is, from the top of the site."""
    if id not in clauses():
        raise ValueError(f"A recorded report names the unknown clause {id}. Run docs/record.py.")
    pages = spec_folder().glob("*.md")
    page = next(path for path in pages if f"{{clause}} {id}\n" in path.read_text("utf-8"))
    return f"spec/{page.stem}.html#{id}"
