"""Each version of the spec as one HTML file that needs no other, joined from its built chapters."""

import shutil
from pathlib import Path

import citing
from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx

from normspec.spec import clauses, spec_version

LATEST = "normspec-spec.html"
STYLES = ("single-page.css", "clauses.css", "pictures.css", "scrolling.css")


def write(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.name != "html":
        return
    for version in citing.dates():
        (app.outdir / citing.permanent_page(version)).write_text(_page(app, version), "utf-8")
    shutil.copy(app.outdir / citing.permanent_page(spec_version()), app.outdir / LATEST)


def _page(app: Sphinx, version: str) -> str:
    index = f"{citing.folder(version)}/index"
    names = [index, *app.env.toctree_includes[index]]
    body = "".join(_chapter(app.outdir / f"{name}.html").decode_contents() for name in names)
    style = "".join((app.srcdir / "_static" / name).read_text("utf-8") for name in STYLES)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>normspec {version}</title><style>{style}</style></head>"
        f"<body><article>{body}</article></body></html>\n"
    )


def _chapter(path: Path) -> Tag:
    """A built chapter's content, with its ids made unique and its links kept inside the page."""
    (article,) = BeautifulSoup(path.read_text("utf-8"), "html.parser").select("article")
    for element in article.select("[id]"):
        element["id"] = _anchor(path.stem, str(element["id"]))
    for link in article.select("a[href]:not([href*='://'])"):
        page, _, fragment = str(link["href"]).partition("#")
        link["href"] = "#" + _anchor(Path(page or path).stem, fragment)
        if "/" in page and fragment not in clauses():  # Another version, which is not here.
            link.unwrap()
    if path.stem != "index":
        for notice in article.select(".earlier-version"):
            notice.decompose()
    article.insert(0, Tag(name="span", attrs={"id": _anchor(path.stem, "")}))
    return article


def _anchor(chapter: str, fragment: str) -> str:
    return fragment if fragment in clauses() else f"{chapter}-{fragment}".rstrip("-")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", write)
