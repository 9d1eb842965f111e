"""The versions of the spec, their permanent addresses, and a reference made from CITATION.cff."""

import re
from functools import cache
from typing import Any

import yaml
from recorded import DOCS

from normspec.spec import spec_folder, spec_version


@cache
def dates() -> dict[str, str]:
    """When each version was released, in the words of the spec's own table."""
    text = (spec_folder() / "index.md").read_text("utf-8")
    return dict(re.findall(r"^\| (\d+\.\d+) \| (.+?) \|", text, re.M))


def folder(version: str) -> str:
    """Where a version's chapters are on the site."""
    return "spec" if version == spec_version() else f"spec/{version}"


def version_of(page: str) -> str:
    """The version to which a chapter belongs."""
    return next(version for version in dates() if folder(version) == page.rpartition("/")[0])


def permanent_page(version: str) -> str:
    """The page that holds a whole version, with the id of each clause as its anchor."""
    return f"normspec-{version}.html"


def bibtex() -> str:
    """The latest release, as a block of Markdown."""
    cff = yaml.safe_load((DOCS.parent / "CITATION.cff").read_text("utf-8"))
    released = cff["date-released"]
    fields = {
        "author": " and ".join(map(_author, cff["authors"])),
        "title": f"{{{cff['title']}}}",
        "year": released.year,
        "date": released,
        "note": f"Version {cff['version']}",
        "url": cff.get("url"),
        "doi": cff.get("doi"),
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"```bibtex\n@misc{{normspec,\n{lines}}}\n```"


def _author(author: dict[str, Any]) -> str:
    if "name" in author:  # The braces keep BibTeX from taking a group's name for a person's.
        return f"{{{author['name']}}}"
    return f"{author['family-names']}, {author['given-names']}"
