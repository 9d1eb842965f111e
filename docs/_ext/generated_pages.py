"""What the build adds to docs/: the spec, a page for each backend, and each ``{{ part }}``."""

import re
import shutil
from collections.abc import Callable
from functools import cache, partial

import backend_pages
import citing
import error_picture
import findings_page
import grid_picture
import groups_picture
import result_tables
import summaries
from markup import raw
from porting import page as porting_page
from recorded import runs
from sphinx.application import Sphinx
from sphinx.config import Config

from normspec.render.tables.kinds import conventions
from normspec.spec import spec_folder, spec_version

PARTS: dict[str, Callable[[], str]] = {
    "headline": summaries.headline,
    "picker": summaries.picker,
    "summary": summaries.table,
    "areas": partial(result_tables.show, result_tables.areas),
    "conventions": partial(result_tables.show, conventions),
    "clauses": result_tables.clause_table,
    "features": partial(result_tables.show, result_tables.features),
    "operators": partial(result_tables.show, result_tables.operators),
    "findings": findings_page.sections,
    "error-picture": lambda: raw(error_picture.figure()),
    "groups-picture": lambda: raw(groups_picture.figure()),
    "grid-picture": lambda: raw(grid_picture.figure()),
    "single-page": lambda: (
        f'<a href="{citing.permanent_page(spec_version())}">one self-contained page</a>'
    ),
    "bibtex": citing.bibtex,
    "ports": porting_page.picker,
    "defaults": porting_page.defaults,
    "defaults-versions": porting_page.versions,
}
_PART = re.compile(r"\{\{ (" + "|".join(PARTS) + r") \}\}")


@cache
def pages() -> dict[str, str]:
    """The text of each page that has no source in docs/."""
    # The spec names its parts in comments, since it is also read as plain Markdown.
    spec = {
        f"spec/{path.stem}": re.sub(r"<!-- (\S+) -->", r"{{ \1 }}", path.read_text("utf-8"))
        for path in spec_folder().glob("*.md")
    }
    return (
        spec
        | _earlier_versions()
        | summaries.pages()
        | {
            run.page.removesuffix(".html"): backend_pages.page(run, run.report)
            for run in runs()
            if run.report is not None
        }
    )


def _earlier_versions() -> dict[str, str]:
    """Their chapters, each under a notice, and with links that lead to their own clauses."""
    found = {}
    for path in spec_folder().glob("*/*.md"):
        version = path.parent.name
        text = re.sub(r"\]\(#(\w+\.)", rf"](#{version}/\1", path.read_text("utf-8"))
        notice = (
            f"This is version {version}, of {citing.dates()[version]}, kept as it was. "
            f"The current text is [version {spec_version()}](../index.md)."
        )
        text = text.replace("\n", f"\n\n:::{{note}}\n:class: earlier-version\n{notice}\n:::\n", 1)
        found[f"spec/{version}/{path.stem}"] = f"---\norphan: true\nnosearch: true\n---\n\n{text}"
    return found


def write_stubs(app: Sphinx, config: Config) -> None:
    """Sphinx finds pages only by their files, so give each an empty one that git ignores."""
    for folder in (app.srcdir / name for name in ("spec", "backends", summaries.FOLDER)):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / ".gitignore").write_text("*\n")
    for name in pages():
        (stub := app.srcdir / f"{name}.md").parent.mkdir(exist_ok=True)
        stub.touch()


def fill_in(app: Sphinx, name: str, source: list[str]) -> None:
    text, parts = _PART.subn(lambda part: PARTS[part[1]](), pages().get(name, source[0]))
    if parts:
        app.env.note_reread()
    # A link to the spec's own files works in the repository too.
    source[0] = text.replace("](../spec/", "](spec/")


def setup(app: Sphinx) -> None:
    app.connect("config-inited", write_stubs)
    app.connect("source-read", fill_in)
