"""The table that needs no key: each backend's worst rank, its error, and what it gets wrong."""

import math
import re
from collections.abc import Callable, Sequence

from normspec.render.tables.complaints import RANK_WORDS, Complaint, complaints
from normspec.render.tables.model import Entry, Table, figure
from normspec.render.tables.runs import Run, corner, limits
from normspec.render.tables.verdicts import must_rank, verdict
from normspec.results.faults import faults
from normspec.results.gaps import gaps
from normspec.results.records import RANKS, Result
from normspec.results.report import Report

Complain = Callable[[Report], list[Complaint]]

MOST_COMPLAINTS = 3
_GLOSS = {
    "crash": "raises or dies",
    "wrong": "on ordinary input",
    "fragile": "only on extreme input",
    "imprecise": "near the right value",
}
_NO_FAULT = "No MUST clause is broken"
_NOT_FINITE = re.compile(r" is -?(nan|inf)\b")


def summary(runs: Sequence[Run], complain: Complain = complaints) -> Table:
    """A row for each backend that has something to show, and a shared one for those that do not.

    A figure that pooled every operator and dtype would mislead, so only a table of chosen ones
    has the error. It is for choosing a backend, and so puts the best first.
    """
    chosen = any(run.choice for run in runs)
    ran = [(run, run.report) for run in runs if run.report is not None]
    judged = [(run, report) for run, report in ran if _is_judged(report)]
    if chosen:
        judged.sort(key=lambda each: _merit(each[1]))
    clean = [] if chosen else [run for run, report in judged if _is_clean(report)]
    lacking = [run for run, report in ran if report.results and not _is_judged(report)]
    unrun = [run for run in runs if run.report is None or not run.report.results]
    folded = [
        (clean, Entry("none", style="pass"), f"{_NO_FAULT} by the calls that it takes."),
        (lacking, Entry("unsupported", style="unsupported"), ""),
        (unrun, Entry("not run", style="not-run"), ""),
    ]
    rows = [
        [_heading(run), _worst(report), _error(report), _wrongs(run, report, complain)]
        for run, report in judged
        if run not in clean
    ]
    rows += [[_together(its), word, Entry(""), Entry(why)] for its, word, why in folded if its]
    head = [corner("backend", runs), *map(Entry, ("worst fault", "error", "what it gets wrong"))]
    if not chosen:
        return Table(_without_error(head), [*map(_without_error, rows)], prose=True)
    key = "The error is the worst on any MUST clause, as a multiple of what its bound allows."
    return Table(head, rows, key, prose=True)


def _without_error(row: list[Entry]) -> list[Entry]:
    return [*row[:2], *row[3:]]


def _musts(report: Report) -> list[Result]:
    return [result for result in report.results if result.level == "MUST"]


def _is_judged(report: Report) -> bool:
    return any(result.status == "pass" or result.failed for result in report.results)


def _is_clean(report: Report) -> bool:
    """A row that is folded can say nothing of a run that fell short, so such a run is not."""
    statuses = {result.status for result in _musts(report)}
    passed = "pass" in statuses and not statuses & {"fail", "error"}
    return passed and not (limits(report) or gaps(report))


def _merit(report: Report) -> tuple[int, float]:
    """Smaller for a better one. Errors within the bound are mostly chance, so they do not count."""
    musts = _musts(report)
    if not any(result.failed for result in musts):
        return -len(RANKS), 0
    error = math.inf if _has_no_figure(musts) else _ratio(musts) or 0
    return -RANKS.index(must_rank(musts) or RANKS[0]), error


def _heading(run: Run) -> Entry:
    heading = run.heading
    return heading._replace(detail="; ".join(filter(None, (heading.detail, heading.note))), note="")


def _together(runs: list[Run]) -> Entry:
    if len(runs) == 1:
        return _heading(runs[0])
    return Entry("", parts=tuple(Entry(run.heading.text, link=run.page) for run in runs))


def _worst(report: Report) -> Entry:
    musts = _musts(report)
    if rank := must_rank(musts):
        return Entry(rank, detail=_GLOSS[rank], style=f"fail {rank}")
    if any(result.failed for result in musts):
        return Entry("not ranked", detail="a MUST is broken", style="fail")
    if gaps(report) or not any(result.status == "pass" for result in musts):
        return Entry("too little judged", style="not-run")
    if verdict(musts, whole=report.complete).text == "partial":
        return Entry("none", detail="in the calls judged", style="pass")
    return Entry("none", style="pass")


def _ratio(musts: list[Result]) -> float | None:
    return max((result.worst for result in musts if result.worst is not None), default=None)


def _has_no_figure(musts: list[Result]) -> bool:
    return any(result.status == "fail" and result.worst is None for result in musts)


def _error(report: Report) -> Entry:
    musts = _musts(report)
    ratio = _ratio(musts)
    text = "" if ratio is None else f"{figure(ratio, 3)} × the bound"
    if not _has_no_figure(musts):
        return Entry(text)
    messages = [result.example.message for result in musts if result.example]
    messages += [fault.failure.message for fault in faults(report) if _is_of_a_must(fault.results)]
    word = "NaN or infinity" if any(map(_NOT_FINITE.search, messages)) else "no finite figure"
    return Entry(word, detail=text and f"other clauses: {text}")


def _is_of_a_must(results: list[Result]) -> bool:
    return any(result.level == "MUST" and result.status == "fail" for result in results)


def _wrongs(run: Run, report: Report, complain: Complain) -> Entry:
    """The worst fault of each rank comes before the second of any, so that no rank is hidden."""
    every = sorted(complain(report), key=lambda complaint: complaint.place)
    musts = [complaint for complaint in every if complaint.must]
    firsts = {complaint.rank: complaint for complaint in reversed(musts)}.values()
    shown = sorted(musts, key=lambda complaint: complaint not in firsts)[:MOST_COMPLAINTS]
    parts = tuple(
        Entry(each.text, label=RANK_WORDS[each.rank], link=run.example(each.typical))
        for each in musts
        if each in shown
    )
    rest = []
    if more := len(musts) - len(shown):
        rest.append(f"{more} more {'fault' if more == 1 else 'faults'}")
    if unmet := len({r.clause for r in report.results if r.failed and r.level == "SHOULD"}):
        rest.append(f"{unmet} SHOULD {'clause' if unmet == 1 else 'clauses'} unmet")
    return Entry("" if musts else f"{_NO_FAULT}.", detail="; ".join(rest), parts=parts)
