"""From the tallies of a unit's checks to its results."""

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
        status: Status = "pass"
        note = ""
        if not finding and not tally.cases:
            status = "unsupported" if tally.declined else "not applicable"
            note = tally.note or CHECKS[cell.clause].without
            if tally.findings and tally.findings[0].clause in running:
                status, note = (
                    "not applicable",
                    f"hidden by a failure of {tally.findings[0].clause}",
                )
            elif tally.findings:
                # The clause at fault is not being run, and the failure must not get lost.
                finding = tally.findings[0]._replace(clause=cell.clause)
        cases, worst = tally.cases, tally.worst
        if finding:
            status, note = "error" if finding.problem.raised else "fail", ""
            cases += finding not in tally.findings or not cases
            ratio = finding.problem.ratio
            worst = None if ratio is None else max(ratio, worst or 0)
        level = clauses()[cell.clause].level
        rounded = None if worst is None else float(f"{worst:.3g}")
        settled.append(
            (Result(*cell, level, status, cases, tally.declined, rounded, note), finding)
        )
    return settled
