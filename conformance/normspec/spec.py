"""The clauses, read from the spec's own text."""

import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, cast

from normspec_adapters.errors import choose

Level = Literal["MUST", "SHOULD"]
AREAS = (
    "formula", "affine", "axes", "eps", "mask", "batch",
    "running", "accuracy", "gradient", "memory", "size", "fused",
)  # fmt: skip

_CLAUSE = re.compile(
    r"^:::\{clause\} (\S+)\n:level: (MUST|SHOULD)\n:title: (.+?)\n\n(.+?)\n:::$", re.M | re.S
)


class Clause(NamedTuple):
    """One requirement of the spec."""

    id: str
    level: Level
    title: str
    text: str

    @property
    def area(self) -> str:
        return self.id.partition(".")[0]


def spec_folder() -> Path:
    """Where the spec's Markdown is: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).parent
    installed = package / "spec_text"
    return installed if installed.is_dir() else package.parents[1] / "spec"


@cache
def spec_version() -> str:
    """The version that the spec states."""
    text = (spec_folder() / "index.md").read_text(encoding="utf-8")
    return str(re.findall(r"Version (\d+\.\d+)", text)[0])


@cache
def clauses() -> dict[str, Clause]:
    """Every clause by its id, area by area."""
    found = [
        Clause(id, cast("Level", level), title, text)
        for page in sorted(spec_folder().glob("*.md"))
        for id, level, title, text in _CLAUSE.findall(page.read_text(encoding="utf-8"))
    ]
    return {clause.id: clause for clause in sorted(found, key=lambda c: AREAS.index(c.area))}


def clause_prefix(text: str) -> str:
    """Check that `text` is a clause's id, or the start of some."""
    prefix = text.strip().lower()
    if prefix and any(clause.startswith(prefix) for clause in clauses()):
        return prefix
    area = prefix.partition(".")[0]
    within = [clause for clause in clauses() if clause.startswith(f"{area}.")]
    return choose("clause", text, within or AREAS)
