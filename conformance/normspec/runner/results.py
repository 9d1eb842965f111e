"""From the tallies of a unit's checks to its results."""

from functools import partial

from normspec.checks.catalogue import CHECKS
from normspec.diagnosis.blame import Finding
from normspec.results.records import Cell, Result, Status
from normspec.runner.tally import Tally
from normspec.spec import clauses


def settle(tallies: dict[Cell, Tally]) -> list[Result]:
    """Give each cell its result.

    A wrong output that was seen is reported even if its clause was not asked for.
    """
    charged: dict[Cell, list[Finding]] = {}
    for finding in findings_of(tallies):
        charged.setdefault(finding.cell, []).append(finding)
    every = {cell: Tally() for cell in charged} | tallies
    return [_result(cell, tally, charged.get(cell, [])) for cell, tally in every.items()]


def findings_of(tallies: dict[Cell, Tally]) -> list[Finding]:
    """All that were made, first those that a clause's own check made."""
    found = [(cell, finding) for cell, tally in tallies.items() for finding in tally.findings]
    return [finding for _, finding in sorted(found, key=lambda pair: pair[0] != pair[1].cell)]


def _result(cell: Cell, tally: Tally, findings: list[Finding]) -> Result:
    result = partial(Result, *cell, clauses()[cell.clause].level, declined=tally.declined)
    if findings:
        worst = max(findings, key=lambda finding: finding.gravity)
        ratios = [finding.problem.ratio or 0.0 for finding in findings]
        return result(
            "error" if worst.problem.raised or worst.problem.fatal else "fail",
            max(tally.cases, 1),
            worst=None if worst.problem.ratio is None else _rounded(max(*ratios, tally.worst)),
            note="" if tally.cases else tally.note,
            rank=worst.rank,
            example=worst.example,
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
