"""One backend's row or column: what it is called, and how it was run."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from normspec.render.diff import common_spec_version
from normspec.render.tables.complaints import gravest, operator_names
from normspec.render.tables.model import Entry
from normspec.render.tables.verdicts import verdict
from normspec.results.records import Backend, Cell, Result
from normspec.results.report import Report
from normspec.spec import spec_version
from normspec.text import listed, printable
from normspec_adapters.errors import choose
from normspec_adapters.operators import DTYPES, OPS


class Choice(NamedTuple):
    """The operators and dtypes that a table is about. None means all."""

    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()

    @classmethod
    def named(cls, ops: Collection[str], dtypes: Collection[str]) -> "Choice":
        """As a user spelt them, checked."""
        named = {choose("operator", op.replace("-", "_"), OPS) for op in ops}
        named |= {choose("dtype", dtype, DTYPES) for dtype in dtypes}
        return cls(*(tuple(name for name in each if name in named) for each in (OPS, DTYPES)))

    def __bool__(self) -> bool:
        return bool(self.ops or self.dtypes)

    def __str__(self) -> str:
        """Such as "RMSNorm in bfloat16"."""
        return operator_names(self.ops or OPS) + f" in {listed(self.dtypes)}" * bool(self.dtypes)

    def has(self, op: str, dtype: str = "") -> bool:
        return op in (self.ops or [op]) and (not dtype or dtype in (self.dtypes or [dtype]))


class Run(NamedTuple):
    """A backend's report, or only its name if it has not been run."""

    name: str
    report: Report | None = None
    page: str = ""
    """The address of a page about it, with an `anchor` for each failing result."""
    choice: Choice = Choice()

    @classmethod
    def of(cls, report: Report) -> "Run":
        return cls(report.backend.name, report)

    def only(self, choice: Choice) -> "Run":
        """The run without its results on other operators and dtypes."""
        if (report := self.report) is None or not choice:
            return self._replace(choice=choice)
        eps = {op: value for op, value in report.backend.default_eps.items() if choice.has(op)}
        support = report.support and [
            each
            for each in report.support
            if choice.has(each.function.removesuffix("_backward"), each.dtype)
        ]
        report = replace(
            report,
            backend=replace(report.backend, default_eps=eps),
            settings=replace(report.settings, shapes=()),  # They may be other operators'.
            results=[r for r in report.results if choice.has(r.op, r.dtype)],
            support=support,
        )
        return self._replace(report=report, choice=choice)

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

    def verdict(self, clauses: Collection[str], dtype: str | None = None) -> Entry:
        """One cell for some clauses, which leads to an example if any failed."""
        if (report := self.report) is None:
            return verdict([])
        results = self.results(clauses, dtype)
        skipped = report.settings.clauses and set(clauses) - {r.clause for r in results}
        entry = verdict(results, whole=report.complete and not (report.settings.shard or skipped))
        return entry._replace(link=self.example(results))

    def example(self, results: Sequence[Result]) -> str:
        """The address of the gravest failure among `results`, if there is one and a page."""
        failed = [result for result in results if result.failed]
        return f"{self.page}#{anchor(gravest(failed).cell)}" if failed and self.page else ""


def anchor(cell: Cell) -> str:
    return "-".join(cell)


def corner(text: str, runs: Sequence[Run]) -> Entry:
    """The first heading, which names the version of the spec and what the table is about."""
    reports = reports_of(runs)
    version = common_spec_version(reports) if reports else spec_version()
    about = f"{runs[0].choice}, " if runs and runs[0].choice else ""
    return Entry(text, detail=f"{about}normspec {printable(version, 200)}")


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
