"""From the tallies of a unit's checks to its results."""

from functools import partial

from normspec.checks.catalogue import CHECKS
from normspec.diagnosis.blame import Finding
from normspec.results.records import Cell, Result, Status
from normspec.runner.tally import Tally
from normspec.spec import clauses


def settle(tallies: dict[Cell, Tally]) -> list[tuple[Result, Finding | None]]:
    """Give each cell its result, and if it failed, the finding that was charged to it.

    A wrong output that was seen is reported even if its clause was not asked for.
    """
    found = [finding for tally in tallies.values() for finding in tally.findings]
    charged = {Cell(f.clause, f.case.op, f.case.dtype): Tally() for f in found}
    settled = []
    for cell, tally in (charged | tallies).items():
        finding = next((f for f in (*tally.findings, *found) if f.clause == cell.clause), None)
        settled.append((_result(cell, tally, finding), finding))
    return settled


def _result(cell: Cell, tally: Tally, finding: Finding | None) -> Result:
    result = partial(Result, *cell, clauses()[cell.clause].level, declined=tally.declined)
    if finding:
        ratio = finding.problem.ratio
        return result(
            "error" if finding.problem.raised or finding.problem.fatal else "fail",
            max(tally.cases, 1),
            worst=None if ratio is None else _rounded(max(ratio, tally.worst)),
            note="" if tally.cases else tally.note,
        )
    if tally.cases:
        return result("pass", tally.cases, worst=_rounded(tally.worst))
    if tally.hidden_by:
        culprit = tally.hidden_by.clause
        return result("not applicable", note=f"hidden by a failure of {culprit}", hidden_by=culprit)
    status: Status = "unsupported" if tally.declined else "not applicable"
    return result(status, note=tally.note or CHECKS[cell.clause].without)


def _rounded(ratio: float) -> float:
    return float(f"{ratio:.3g}")
