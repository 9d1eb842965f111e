"""The findings, from docs/findings/findings.toml and the scripts beside it."""

import ast
import tomllib
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import msgspec
import shared_ranks
from recorded import DOCS, runs, slug

from normspec.render.tables.complaints import Complaint, complaints
from normspec.results.faults import faults
from normspec.results.records import Rank, Result, worst_rank
from normspec.results.report import Report
from normspec.spec import clauses
from normspec_adapters.operators import DTYPES, OPS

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
    default: bool = False
    """Whether it is a default that the targets turn off, so that it explains no result."""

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
        each = [self.complaint_in(run.report) for run in runs() if run.report is not None]
        musts = [complaint for complaint in each if complaint.must] or each
        results = [result for complaint in each for result in complaint.results]
        return Complaint(self.title, results, worst_rank(complaint.rank for complaint in musts))

    @property
    def level(self) -> str:
        """MUST if it breaks any MUST clause."""
        return min(clauses()[cover.clause].level for cover in self.covers)

    @cached_property
    def cells(self) -> set[tuple[str, str, str]]:
        return {
            cell
            for cover in self.covers
            for cell in product([cover.clause], cover.ops or OPS, cover.dtypes or DTYPES)
        }

    def complaint_in(self, report: Report) -> Complaint:
        results = self.results_in(report)
        cap = _ranks(report.backend.target)[self.script] if results else None
        return Complaint(self.title.replace("`", ""), results, cap)

    def results_in(self, report: Report) -> list[Result]:
        """The failing results that it explains."""
        if self.default or report.backend.target not in self.targets:
            return []
        return [result for result in report.results if result.failed and result.cell in self.cells]


@cache
def findings() -> list[Finding]:
    content = tomllib.loads((FOLDER / "findings.toml").read_text("utf-8"))
    return msgspec.convert(content["finding"], list[Finding])


@cache
def _ranks(target: str) -> dict[str, Rank | None]:
    """From the target's whole report, so that a choice of operator or dtype changes no rank."""
    reports = (run.report for run in runs() if run.report is not None)
    report = next(each for each in reports if each.backend.target == target)
    explained = {finding.script: finding.results_in(report) for finding in findings()}
    return shared_ranks.ranks(explained, faults(report))


def findings_in(report: Report) -> list[tuple[Finding, Complaint]]:
    """Those that explain some of its results, worst first."""
    its = (finding for finding in findings() if report.backend.target in finding.targets)
    found = [(finding, each) for finding in its if (each := finding.complaint_in(report)).results]
    return sorted(found, key=lambda each: each[1].place)


def confirmed_complaints(report: Report) -> list[Complaint]:
    """The titles of its findings, and the run's own words for any result that has none."""
    found = [complaint for _, complaint in findings_in(report)]
    explained = {result.cell for complaint in found for result in complaint.results}
    rest = [result for result in report.results if result.cell not in explained]
    return found + complaints(msgspec.structs.replace(report, results=rest))
