"""A report as people read it, in a terminal or a notebook."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from normspec.results.records import Cell, Coverage, Failure, Result
from normspec.results.replay import replay_command
from normspec.spec import AREAS, clauses
from normspec.text import printable
from normspec_adapters.operators import DTYPES, OPS

if TYPE_CHECKING:
    from normspec.results.report import Report

_OMISSIONS = 6
_SHORT = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}


def summarise(report: Report) -> RenderableType:
    """Each area by operator, then each distinct failure, then the verdict."""
    by_cell = {result.cell: result for result in report.results}
    parts: list[RenderableType] = [*_heading(report), _overview(report)]
    for failure in sorted(report.failures, key=lambda f: _gravity(f, by_cell)):
        parts += [Text(), describe(failure, report)]
    entries = [] if report.settings.shard else report.stale
    stale = (Text(f"Stale expected failure: {printable(entry)}", "red") for entry in entries)
    return Group(*parts, Text(), *_coverage(report), *stale, verdict(report))


def as_text(report: Report) -> str:
    return _recorded(report).export_text()


def as_html(report: Report) -> str:
    page = '<pre style="line-height:1.3;white-space:pre-wrap">{code}</pre>'
    return _recorded(report).export_html(inline_styles=True, code_format=page)


def plain_text(renderable: RenderableType | Report) -> str:
    """Anything from this module, without colour."""
    return _recorded(renderable).export_text()


def describe(failure: Failure, report: Report) -> RenderableType:
    """One failure: its clause, cause, smallest input, and what was got and wanted."""
    results = [result for result in report.results if result.cell in set(failure.cells)]
    clause = clauses().get(failure.clause)
    must = any(result.level == "MUST" for result in results)
    word = "ERROR" if results and all(r.status == "error" for r in results) else "FAIL"
    word = word if must or word == "ERROR" else "UNMET"
    title = Text.assemble(
        (f"{word} {printable(failure.clause)}", "bold red" if must else "bold yellow"),
        f" ({clause.level}): {clause.title}" if clause else "",
    )
    if results and all(result.expected for result in results):
        return Text.assemble(title, f"\n  expected: {printable(results[0].expected)}")
    case = failure.case
    rows = {
        "cause": failure.cause.text if failure.cause else "no known cause",
        "where": _where(failure.cells),
        "call": f"{case.function}, {case.dtype}, shape {case.shape}",  # if there are no inputs
        **failure.inputs,
        "got": failure.got,
        "want": failure.want,
        "problem": failure.message,
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows.items():
        if value:
            table.add_row(Text(printable(name)), Text(printable(value, 2000)))
    command = replay_command(failure, report.backend)
    # Never wrapped, so that it can be copied.
    replay = [Text(f"  {command}", no_wrap=True, overflow="ignore")] if command else []
    return Group(title, Padding(table, (0, 0, 0, 2), expand=False), *replay)


def verdict(report: Report) -> Text:
    """One line that counts the results."""
    counts = Counter(r.status for r in report.results if r.op in (_present(report) or OPS))
    tally = ", ".join(f"{number} {status}" for status, number in counts.most_common())
    cases = report.cases or sum(result.cases for result in report.results)
    musts = {result.clause for result in report.blocking()}
    shoulds = {result.clause for result in report.blocking(strict=True)} - musts
    if musts:
        head = (f"{_clauses(len(musts), 'MUST')} failed", "bold red")
    elif report.exit_status() == 1:
        head = ("an expected failure is stale", "bold red")
    elif not report.complete:
        head = ("no verdict", "bold yellow")
    elif not counts["pass"] + counts["fail"] + counts["error"]:
        head = ("nothing was judged", "bold red")
    elif any(result.expected for result in report.results):
        head = ("no MUST failed but those expected", "bold green")
    else:
        head = ("no MUST failed", "bold green")
    return Text.assemble(
        f"{printable(report.backend.name)}: ",
        "" if report.complete else "INCOMPLETE, ",
        head,
        f", {_clauses(len(shoulds), 'SHOULD')} not met" if shoulds else "",
        f" ({tally}; {cases:,} cases in {report.seconds:.1f} s)",
    )


def _recorded(renderable: RenderableType | Report) -> Console:
    console = Console(file=io.StringIO(), record=True, width=100, force_jupyter=False)
    console.print(renderable, crop=False)
    return console


def _heading(report: Report) -> Iterator[Text]:
    backend, settings = report.backend, report.settings
    versions = "".join(f"{name} {version}, " for name, version in backend.versions.items())
    facts = f"{versions}{backend.device}; spec {report.spec_version}, {settings.profile} profile"
    filtered = ", filtered" if settings.filtered else ""
    yield Text.assemble(
        (printable(backend.name), "bold"),
        " ",
        printable(f"({facts}{filtered}, seed {settings.seed})"),
    )
    if backend.note:
        yield Text(printable(backend.note), "dim")


def _coverage(report: Report) -> Iterator[Text]:
    """How much was searched, and the widest of the omissions, each with where it holds."""
    covered = report.coverage
    if not covered:
        return
    triples = [each.triples for each in covered if each.triples is not None]
    shares = f"{fmean(each.pairs for each in covered):.0%} of the pairs"
    shares += f" and {fmean(triples):.0%} of the triples" if triples else ""
    largest = max(each.largest for each in covered)
    yield Text(f"Covered {shares} of sizes and features, up to {largest:,} elements.", "dim")
    omissions: dict[str, list[Coverage]] = {}
    for each in covered:
        for line in each.left_out:
            omissions.setdefault(line, []).append(each)
    lines = sorted(
        omissions,
        key=lambda line: ("over" not in line, "multiple" not in line, -len(omissions[line])),
    )
    for line in lines[:_OMISSIONS]:
        ops = dict.fromkeys(each.function.removesuffix("_backward") for each in omissions[line])
        dtypes = {each.dtype for each in omissions[line]}
        partly = len(dtypes) < len({each.dtype for each in covered})
        where = [*ops] * (len(ops) < len(_present(report))) + [
            _SHORT[d] for d in DTYPES if d in dtypes
        ] * partly
        yield Text("  " + printable(line + f" ({', '.join(where)})" * bool(where)), "dim")
    if more := lines[_OMISSIONS:]:
        yield Text(f"  and {len(more)} more, which --json lists", "dim")


def _present(report: Report) -> list[str]:
    """The operators that the backend has."""
    present = {result.op for result in report.results if result.status != "unsupported"}
    return [op for op in OPS if op in present]


def _overview(report: Report) -> Table:
    ops = _present(report)
    table = Table("", *ops, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for area in AREAS:
        results = [result for result in report.results if result.area == area]
        if results and ops:
            table.add_row(area, *(_mark([r for r in results if r.op == op]) for op in ops))
    return table


def _mark(results: list[Result]) -> Text:
    failed = [result for result in results if result.failed and not result.expected]
    if musts := [result for result in failed if result.level == "MUST"]:
        word = "FAIL" if any(result.status == "fail" for result in musts) else "ERROR"
        dtypes = [d for d in DTYPES if any(result.dtype == d for result in musts)]
        partly = len(dtypes) < len({result.dtype for result in results})
        return Text(" ".join([word, *(_SHORT[d] for d in dtypes if partly)]), "bold red")
    statuses = {result.status for result in results}
    if any(result.expected for result in results):
        return Text("expected fail", "yellow")
    if failed:
        return Text("SHOULD unmet", "yellow")
    if "pass" in statuses:
        partly = "unsupported" in statuses or any(result.declined for result in results)
        return Text("pass where supported" if partly else "pass", "green")
    return Text("unsupported" if "unsupported" in statuses else "n/a", "dim")


def _gravity(failure: Failure, by_cell: dict[Cell, Result]) -> int:
    results = [by_cell[cell] for cell in failure.cells if cell in by_cell]
    return min((2 if r.expected else r.level == "SHOULD" for r in results), default=0)


def _where(cells: list[Cell]) -> str:
    def listed(names: Iterable[str], most: int = 6) -> str:
        each = list(dict.fromkeys(names))
        return ", ".join(each[:most]) + (f" and {len(each) - most} more" if each[most:] else "")

    return "; ".join(listed(names) for names in zip(*cells, strict=True))


def _clauses(number: int, level: str) -> str:
    return f"{number} {level} clause{'s' * (number != 1)}"
