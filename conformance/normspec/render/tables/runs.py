"""One backend's row or column: what it is called, and how it was run."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from normspec.render.tables.model import Entry
from normspec.render.tables.verdicts import verdict
from normspec.results.records import Backend, Result
from normspec.results.report import Report
from normspec.text import printable


class Run(NamedTuple):
    """A backend's report, or only its name if it has not been run."""

    name: str
    report: Report | None = None
    page: str = ""
    """The address of a page about it, with an anchor for each area and each failing clause."""

    @classmethod
    def of(cls, report: Report) -> "Run":
        return cls(report.backend.name, report)

    @property
    def heading(self) -> Entry:
        """The name, with the version, device and profile, and whatever was left out."""
        name = printable(self.name, 80)
        if (report := self.report) is None:
            return Entry(name, style="not-run")
        backend = report.backend
        facts = [_version(backend), backend.device, report.settings.profile, *limits(report)]
        filters = [*report.settings.ops, *report.settings.dtypes, *report.settings.clauses]
        notes = [backend.note.rstrip("."), f"only {', '.join(filters)}" if filters else ""]
        return Entry(
            name,
            detail=", ".join(printable(fact, 80) for fact in facts if fact),
            note=printable("; ".join(filter(None, notes))),
            link=self.page,
        )

    def results(self, clauses: Collection[str], dtype: str | None = None) -> list[Result]:
        """The results on some clauses, in one dtype or all."""
        results = [] if self.report is None else self.report.results
        return [r for r in results if r.clause in clauses and dtype in (None, r.dtype)]

    def verdict(self, clauses: Collection[str], anchor: str, dtype: str | None = None) -> Entry:
        """One cell for some clauses, which if any failed leads to `anchor` on the page."""
        if (report := self.report) is None:
            return verdict([])
        results = self.results(clauses, dtype)
        skipped = report.settings.clauses and set(clauses) - {r.clause for r in results}
        entry = verdict(results, whole=report.complete and not (report.settings.shard or skipped))
        failed = any(result.failed for result in results)
        return entry._replace(link=f"{self.page}#{anchor}") if failed and self.page else entry


def limits(report: Report) -> list[str]:
    """The ways in which a run was less than a whole one."""
    settings = report.settings
    words = ["filtered"] if settings.ops or settings.dtypes or settings.clauses else []
    if settings.shard:
        words.append("shard {}/{}".format(*settings.shard))
    return words if report.complete else [*words, "incomplete"]


def observed_rounding(report: Report) -> dict[str, str]:
    """Where each operator was seen to round to 16 bits, if that could be told."""
    orders: dict[str, set[str]] = {}
    for each in report.support or ():
        if each.rounding:
            orders.setdefault(each.function, set()).add(each.rounding)
    return {op: " or ".join(sorted(seen)) for op, seen in orders.items()}


def reports_of(runs: Sequence[Run]) -> list[Report]:
    """The reports of those that have been run."""
    return [run.report for run in runs if run.report is not None]


def _version(backend: Backend) -> str:
    """That of the package which the backend is named after, or else the first one recorded."""
    own = (v for package, v in backend.versions.items() if backend.name.startswith(package))
    return next(own, None) or " ".join(next(iter(backend.versions.items()), ()))
