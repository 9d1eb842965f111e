"""The findings, from docs/findings/findings.toml and the scripts beside it."""

import ast
import tomllib
from functools import cache
from pathlib import Path

import msgspec
from recorded import DOCS, slug

from normspec.results.records import Cell
from normspec.spec import clauses

FOLDER = DOCS / "findings"


class Cover(msgspec.Struct):
    """Some results of one clause. No `ops` or `dtypes` means all."""

    clause: str
    ops: list[str] = []
    dtypes: list[str] = []


class Finding(msgspec.Struct):
    """A script that shows a fault without normspec, and the failures that it accounts for."""

    script: str
    targets: list[str]
    covers: list[Cover]
    documented: str = ""
    """Where the project itself describes this behaviour. Otherwise it is a fault."""

    @property
    def source(self) -> str:
        return (FOLDER / self.script).read_text("utf-8")

    @property
    def family(self) -> str:
        """The framework that its name starts with."""
        return self.script.partition("_")[0]

    @property
    def printed(self) -> Path:
        """The file that holds what the script printed when it was last recorded."""
        return (FOLDER / "printed" / self.script).with_suffix(".txt")

    @property
    def docstring(self) -> str:
        return ast.get_docstring(ast.parse(self.source)) or ""

    @property
    def title(self) -> str:
        return self.docstring.partition("\n")[0].removesuffix(".")

    @property
    def anchor(self) -> str:
        return slug(self.script).replace("_", "-").lower()

    @property
    def level(self) -> str:
        """MUST if it breaks any MUST clause."""
        return min(clauses()[cover.clause].level for cover in self.covers)

    def explains(self, target: str, cell: Cell) -> bool:
        return target in self.targets and any(
            cover.clause == cell.clause
            and cell.op in (cover.ops or [cell.op])
            and cell.dtype in (cover.dtypes or [cell.dtype])
            for cover in self.covers
        )


@cache
def findings() -> list[Finding]:
    content = tomllib.loads((FOLDER / "findings.toml").read_text("utf-8"))
    return msgspec.convert(content["finding"], list[Finding])
