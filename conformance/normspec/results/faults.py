"""Each failure of a report, together with the results that it accounts for."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, cast

from normspec.cases.case import Case
from normspec.results.records import RANKS, Cell, Failure, Rank, Result, Symptom, worst_rank
from normspec_adapters.errors import choose

if TYPE_CHECKING:
    from normspec.results.report import Report

WRITE_CLAUSES = ("memory.inputs-unchanged", "memory.surroundings", "memory.fresh-output")


class Fault(NamedTuple):
    """A failure and its failing results, of which there is at least one."""

    failure: Failure
    results: list[Result]

    @property
    def unexpected(self) -> list[Result]:
        """The results in which no expected failure excuses it."""
        return [r for r in self.results if not r.expected and r.cell not in self.failure.excused]

    @property
    def standing(self) -> list[Result]:
        """The results by which it is listed: unexpected before expected, MUST before SHOULD."""
        results = self.unexpected or self.results
        return [result for result in results if result.level == "MUST"] or results

    @property
    def must(self) -> bool:
        return self.standing[0].level == "MUST"

    @property
    def clause(self) -> str:
        """The clause that it was charged to, unless it stands only under others."""
        named = [result.clause for result in self.standing]
        every = {result.clause for result in self.results}
        return named[0] if self.failure.clause in every - set(named) else self.failure.clause

    @property
    def rank(self) -> Rank | None:
        return worst_rank(map(self.rank_in, self.standing))

    def rank_in(self, result: Result) -> Rank | None:
        """In one result it is no worse than that result's worst case."""
        rank = self.failure.rank
        return rank and max(rank, result.rank or rank, key=RANKS.index)

    @property
    def symptom(self) -> Symptom:
        """As recorded, or as it shows in a report that records none."""
        failure = self.failure
        if failure.symptom:
            return failure.symptom
        if any(result.status == "error" for result in self.results):
            return "exception" if failure.message.startswith("raised") else "death"
        return "write" if failure.clause in WRITE_CLAUSES else "output"

    @property
    def kind(self) -> str:
        """The slug of its cause, or "" if none is known."""
        return self.failure.cause.kind if self.failure.cause else ""

    @property
    def further_condition(self) -> str:
        """The condition, unless the cause says just that."""
        cause = self.failure.cause
        return "" if cause and cause.is_condition else self.failure.condition

    @property
    def explanation(self) -> str:
        """The cause, the condition and the pattern of the error; "" if none is known."""
        cause, pattern = self.failure.cause, self.failure.pattern
        when = self.further_condition and f"{self.failure.lead} {self.further_condition}"
        said = (cause.text if cause else "", when, pattern.text if pattern else "")
        return "; ".join(filter(None, said))

    @property
    def gravity(self) -> tuple[int, float]:
        """Greater for a worse fault. No rank, and no finite error, count as the worst."""
        worst = self.failure.worst
        error = float("inf") if worst is None or worst.error is None else worst.error
        return -RANKS.index(self.rank or RANKS[0]), error


def faults(report: Report) -> list[Fault]:
    """In the report's order. Every failing result is in at least one."""
    failed = {result.cell: result for result in report.results if result.failed}
    covered = {cell for failure in report.failures for cell in failure.cells}
    bare = [_bare(result) for cell, result in failed.items() if cell not in covered]
    return [
        Fault(failure, results)
        for failure in (*report.failures, *bare)
        if (results := [failed[cell] for cell in dict.fromkeys(failure.cells) if cell in failed])
    ]


def by_cell(found: list[Fault]) -> dict[Cell, list[Fault]]:
    """The faults of each failing result."""
    cells: dict[Cell, list[Fault]] = {}
    for fault in found:
        for result in fault.results:
            cells.setdefault(result.cell, []).append(fault)
    return cells


def worst_first(report: Report) -> list[Fault]:
    """MUSTs, then SHOULDs, then what was expected, each from the worst."""

    def place(fault: Fault) -> tuple[object, ...]:
        return bool(fault.unexpected), fault.must, fault.gravity

    return sorted(faults(report), key=place, reverse=True)


def reaches(rank: Rank | None, mildest: Rank | None) -> bool:
    """Whether `rank` is `mildest` or worse. It does if either is unknown."""
    return rank is None or mildest is None or RANKS.index(rank) <= RANKS.index(mildest)


def rank_named(name: str | None) -> Rank | None:
    """A rank as a user spelt it, checked."""
    return None if name is None else cast("Rank", choose("rank", name, RANKS))


def _bare(result: Result) -> Failure:
    """For a result that no failure accounts for, as in a report that was put together by hand."""
    case, message = Case(result.op, result.dtype, ()), "no case was recorded"
    return Failure(result.clause, "", case, message, [result.cell], rank=result.rank)
