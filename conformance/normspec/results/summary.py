"""A report as people read it, in a terminal or a notebook."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.text import Text

from normspec.results.cards import WIDTH, Trimmed, brief, describe
from normspec.results.extent import coverage, missing_gradients, overview, present, rounding
from normspec.results.faults import Fault, worst_first
from normspec.results.gaps import gaps
from normspec.text import printable
from normspec_adapters.devices import is_interpreted
from normspec_adapters.operators import OPS

if TYPE_CHECKING:
    from normspec.results.report import Report

FEW = 3
"""Up to this many faults that break a MUST are shown in full without being asked for."""


def summarise(report: Report, *, verbose: bool = False) -> RenderableType:
    """The verdict, each fault from the worst, what was not judged, and the counts."""
    found = worst_first(report)
    broken = [fault for fault in found if fault.must and fault.unexpected]
    full = found if verbose else broken * (len(broken) <= FEW)
    short = found[len(full) :]
    lines = [brief(fault) for fault in short]
    lines += [Text("--verbose, or details() in Python, shows each in full.", "dim")] * bool(short)
    sections: list[list[RenderableType]] = [
        [_sentence(report, broken), *_facts(report)],
        [Trimmed(overview(report))] * verbose,
        *([describe(fault, report.backend)] for fault in full),
        lines,
        [
            *rounding(report),
            *coverage(report, 6 if verbose else 2),
            *_warnings(report),
            verdict(report),
        ],
    ]
    parts = [part for section in sections if section for part in (Text(), *section)]
    return Group(*parts[1:])


def as_html(report: Report) -> str:
    page = '<pre style="line-height:1.3;white-space:pre-wrap">{code}</pre>'
    return _recorded(report).export_html(inline_styles=True, code_format=page)


def plain_text(renderable: RenderableType | Report) -> str:
    """A report, or a part of one, without colour."""
    return _recorded(renderable).export_text()


def verdict(report: Report) -> Text:
    """One line that counts the clauses and the cases."""
    failed = [result for result in report.results if result.failed and not result.expected]
    musts = {result.clause for result in failed if result.level == "MUST"}
    shoulds = {result.clause for result in failed} - musts
    status = report.exit_status()
    if musts and report.blocking():
        head = (f"{_counted(len(musts), 'MUST clause')} failed", "bold red")
    elif musts:
        text = f"{_counted(len(musts), 'MUST clause')} failed, none {report.fail_on} or worse"
        head = (text, "bold yellow")
    elif status == 1:
        head = ("an expected failure is stale", "bold red")
    elif not report.complete:
        head = ("no verdict", "bold yellow")
    elif not any(result.status == "pass" or result.failed for result in report.results):
        head = ("nothing was judged", "bold red")
    elif status == 2:
        head = ("too little was judged", "bold red")
    elif any(result.expected and result.level == "MUST" for result in report.results):
        head = ("no MUST failed but those expected", "bold green")
    else:
        head = ("no MUST failed", "bold green")
    cases = report.cases or sum(result.cases for result in report.results)
    return Text.assemble(
        f"{printable(report.backend.name)}: ",
        "interpreted, " * is_interpreted(report.backend.arrays),
        "" if report.complete else "INCOMPLETE, ",
        head,
        f", {_counted(len(shoulds), 'SHOULD clause')} not met" if shoulds else "",
        f" ({cases:,} cases in {report.seconds:.1f} s)",
    )


def _sentence(report: Report, broken: list[Fault]) -> Text:
    if broken:
        ranks = Counter(fault.rank for fault in broken if fault.rank)
        each = ", ".join(f"{number} {rank}" for rank, number in ranks.items())
        text = f"breaks the spec with {_counted(len(broken), 'fault')}" + f": {each}" * bool(each)
        style = "bold red"
    elif not report.complete:
        text, style = "has no verdict, since the run was cut short", "bold yellow"
    elif gaps(report):
        text, style = "has no verdict, since not all that was asked for was judged", "bold red"
    elif any(result.expected and result.level == "MUST" for result in report.results):
        text, style = "breaks the spec only as expected", "bold green"
    elif any(result.status == "pass" and result.level == "MUST" for result in report.results):
        text, style = "meets every MUST that was judged", "bold green"
    else:
        text, style = "was judged on no MUST", "bold yellow"
    return Text(f"{printable(report.backend.name)} {text}.", style)


def _facts(report: Report) -> Iterator[Text]:
    backend, settings = report.backend, report.settings
    versions = "".join(f"{name} {version}, " for name, version in backend.versions.items())
    facts = f"{versions}{backend.device}; spec {report.spec_version}, {settings.profile} profile"
    yield Text(printable(f"{facts}{', filtered' * settings.filtered}, seed {settings.seed}"))
    if backend.note:
        yield Text(printable(backend.note, 1000), "dim")


def _warnings(report: Report) -> Iterator[Text]:
    """What a reader must not miss stands last, where a terminal stops."""
    is_fused = any(result.area == "fused" and result.cases for result in report.results)
    ops = present(report) or OPS
    counts = Counter(
        r.status for r in report.results if r.op in ops and (is_fused or r.area != "fused")
    )
    tally = ", ".join(f"{number} {status}" for status, number in counts.most_common())
    yield Text(f"Results: {tally or 'none'}.", "dim")
    for sentence in (*report.backend.hints, *missing_gradients(report)):
        yield Text(printable(sentence), "yellow")
    for each in report.support or ():
        if is_interpreted(report.backend.arrays) and "interpreter" in each.declined:
            sentence = f"{each.function} was not judged in {each.dtype}: {each.declined}."
            yield Text(printable(sentence), "yellow")
    for gap in gaps(report):
        yield Text(printable(gap), "red")
    for entry in [] if report.settings.shard else report.stale:
        yield Text(f"Stale expected failure: {printable(entry)}", "red")


def _recorded(renderable: RenderableType | Report) -> Console:
    console = Console(file=io.StringIO(), record=True, width=WIDTH, force_jupyter=False)
    console.print(renderable, crop=False)
    return console


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
