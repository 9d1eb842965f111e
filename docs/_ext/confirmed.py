"""The findings, from docs/findings/findings.toml and the scripts beside it."""

import ast
import tomllib
from functools import cache, cached_property
from pathlib import Path

import msgspec
from recorded import DOCS, runs, slug

from normspec.render.tables.complaints import Complaint, complaints
from normspec.results.records import Cell, Result
from normspec.results.report import Report
from normspec.spec import clauses

FOLDER = DOCS / "findings"


class Cover(msgspec.Struct):
    """Some results of one clause. No `ops` or `dtypes` means all."""

    clause: str
    ops: list[str] = []
    dtypes: list[str] = []


class Finding(msgspec.Struct, dict=True):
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

    @cached_property
    def docstring(self) -> str:
        return ast.get_docstring(ast.parse(self.source)) or ""

    @property
    def title(self) -> str:
        return self.docstring.partition("\n")[0].removesuffix(".")

    @property
    def anchor(self) -> str:
        return slug(self.script).replace("_", "-").lower()

    @cached_property
    def complaint(self) -> Complaint:
        """Its title, with every recorded result that it explains."""
        reports = (run.report for run in runs() if run.report is not None)
        return Complaint(self.title, [r for report in reports for r in self.results_in(report)])

    @property
    def level(self) -> str:
        """MUST if it breaks any MUST clause."""
        return min(clauses()[cover.clause].level for cover in self.covers)

    def results_in(self, report: Report) -> list[Result]:
        if (target := report.backend.target) not in self.targets:
            return []
        return [r for r in report.results if r.failed and self.explains(target, r.cell)]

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


def findings_in(report: Report) -> list[tuple[Finding, Complaint]]:
    """Those that explain some of its results, worst first."""
    found = [
        (finding, Complaint(finding.title.replace("`", ""), results))
        for finding in findings()
        if (results := finding.results_in(report))
    ]
    return sorted(found, key=lambda each: each[1].place)


def confirmed_complaints(report: Report) -> list[Complaint]:
    """The titles of its findings, and the run's own words for any result that has none."""
    found = [complaint for _, complaint in findings_in(report)]
    explained = {result.cell for complaint in found for result in complaint.results}
    rest = [result for result in report.results if result.cell not in explained]
    return found + complaints(msgspec.structs.replace(report, results=rest))
