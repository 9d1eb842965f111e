"""What a run judged, and what it did not."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter
from statistics import fmean
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from normspec.results.cards import SHORT
from normspec.results.records import Coverage, Result, Support
from normspec.spec import AREAS
from normspec.text import printable
from normspec_adapters.operators import DTYPES, OPS

if TYPE_CHECKING:
    from normspec.results.report import Report

_TELLING = ("over", "multiple", "width")
"""The words of the omissions that are shown first."""


def missing_gradients(report: Report) -> list[str]:
    """A sentence for the operators that have no gradient at all, for each reason."""
    reasons: dict[str, list[str]] = {}
    for op in present(report):
        results = [r for r in report.results if (r.clause, r.op) == ("gradient.input", op)]
        judged = {r.dtype for r in report.results if r.op == op and r.cases}
        if results and all(result.status == "unsupported" for result in results):
            # A dtype that is declined altogether has a reason of its own.
            note = min(results, key=lambda result: result.dtype not in judged).note
            reasons.setdefault(note, []).append(op)
    return [
        f"No gradient of {', '.join(ops)} was judged: {note.rstrip('.') or 'it is unsupported'}."
        for note, ops in reasons.items()
    ]


def coverage(report: Report, most: int) -> Iterator[Text]:
    """How much was searched, and the widest of the omissions, each with where it holds."""
    covered = report.coverage
    if not covered:
        return
    triples = [each.triples for each in covered if each.triples is not None]
    shares = f"{fmean(each.pairs for each in covered):.0%} of the pairs"
    shares += f" and {fmean(triples):.0%} of the triples" if triples else ""
    largest = max(each.largest for each in covered)
    extent = f"Covered {shares} of sizes and features, up to {largest:,} elements."
    if any(result.failed and result.level == "MUST" for result in report.results):
        extent += " Calls that fail cover nothing."
    yield Text(extent if largest else "No sizes or features were searched.", "dim")
    omissions: dict[str, list[Coverage]] = {}
    for each in covered:
        for line in each.left_out:
            omissions.setdefault(line, []).append(each)
    lines = sorted(
        omissions,
        key=lambda line: (*(word not in line for word in _TELLING), -len(omissions[line])),
    )
    for line in lines[:most]:
        ops = dict.fromkeys(each.function.removesuffix("_backward") for each in omissions[line])
        dtypes = {each.dtype for each in omissions[line]}
        partly = len(dtypes) < len({each.dtype for each in covered})
        where = [*ops] * (len(ops) < len(present(report))) + [
            SHORT[d] for d in DTYPES if d in dtypes
        ] * partly
        yield Text("  " + printable(line + f" ({', '.join(where)})" * bool(where)), "dim")
    if more := lines[most:]:
        yield Text(f"  and {len(more)} more, which --json lists", "dim")


def rounding(report: Report) -> Iterator[Text]:
    """The order of rounding that was observed, and where, unless it was the same throughout."""
    seen: dict[str, list[Support]] = {}
    for each in report.support or ():
        if each.rounding:
            seen.setdefault(each.rounding, []).append(each)
    every = [each for its in seen.values() for each in its]

    def where(its: list[Support]) -> str:
        ops, dtypes = (dict.fromkeys(map(attrgetter(f), its)) for f in ("function", "dtype"))
        named = [*ops] * (len(ops) < len({each.function for each in every}))
        if len(dtypes) < len({each.dtype for each in every}) or not named:
            named += [SHORT.get(dtype, dtype) for dtype in dtypes]
        return f" ({', '.join(named)})"

    if seen:
        usual, *others = sorted(seen, key=lambda order: -len(seen[order]))
        orders = [*(order + where(seen[order]) for order in others), "else " * bool(others) + usual]
        yield Text(printable(f"Order of rounding to 16 bits: {', '.join(orders)}."), "dim")


def present(report: Report) -> list[str]:
    """The operators that the backend has."""
    ops = {result.op for result in report.results if result.status != "unsupported"}
    return [op for op in OPS if op in ops]


def overview(report: Report) -> Table:
    """Each area by operator."""
    ops = present(report)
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
        return Text(" ".join([word, *(SHORT[d] for d in dtypes if partly)]), "bold red")
    statuses = {result.status for result in results}
    if any(result.expected for result in results):
        return Text("expected fail", "yellow")
    if failed:
        return Text("SHOULD unmet", "yellow")
    if any(result.hidden_by for result in results):
        return Text("partly hidden" if "pass" in statuses else "hidden", "yellow")
    if "pass" in statuses:
        partly = "unsupported" in statuses or any(result.declined for result in results)
        return Text("pass where supported" if partly else "pass", "green")
    return Text("unsupported" if "unsupported" in statuses else "n/a", "dim")
