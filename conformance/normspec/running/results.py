"""From the tallies of a unit's checks to its results."""

from functools import partial

from normspec.clauses.areas import CHECKS
from normspec.clauses.spec import clauses
from normspec.diagnosis.blame import Finding
from normspec.reports.report import Cell, Result, Status
from normspec.running.tally import Tally


def settle(tallies: dict[Cell, Tally]) -> list[tuple[Result, Finding | None]]:
    """Give each cell its result, and if it failed, the finding that was charged to it."""
    found = [finding for tally in tallies.values() for finding in tally.findings]
    running = {cell.clause for cell in tallies}
    settled = []
    for cell, tally in tallies.items():
        finding = next((f for f in (*tally.findings, *found) if f.clause == cell.clause), None)
        spoilt_by = None if finding or tally.cases else tally.spoilt_by
        # Every case failed for another clause's fault. That must show even if it is not run.
        if spoilt_by and spoilt_by.clause not in running:
            finding = spoilt_by._replace(clause=cell.clause)
        settled.append((_result(cell, tally, finding), finding))
    return settled


def _result(cell: Cell, tally: Tally, finding: Finding | None) -> Result:
    result = partial(Result, *cell, clauses()[cell.clause].level, declined=tally.declined)
    if finding:
        ratio = finding.problem.ratio
        return result(
            "error" if finding.problem.raised or finding.problem.fatal else "fail",
            tally.cases + (finding not in tally.findings),
            worst=None if ratio is None else _rounded(max(ratio, tally.worst)),
            note="" if tally.cases else tally.note,
        )
    if tally.cases:
        return result("pass", tally.cases, worst=_rounded(tally.worst))
    if tally.spoilt_by:
        culprit = tally.spoilt_by.clause
        return result("not applicable", note=f"hidden by a failure of {culprit}", hidden_by=culprit)
    status: Status = "unsupported" if tally.declined else "not applicable"
    return result(status, note=tally.note or CHECKS[cell.clause].without)


def _rounded(ratio: float) -> float:
    return float(f"{ratio:.3g}")
