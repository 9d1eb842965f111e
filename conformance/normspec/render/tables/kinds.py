"""The kinds of table."""

import math
from collections.abc import Callable, Sequence

from normspec.render.tables.complaints import operator_names
from normspec.render.tables.model import Entry, Table, figure
from normspec.render.tables.runs import Run, corner, observed_rounding, reports_of
from normspec.render.tables.summary import summary
from normspec.render.tables.verdicts import FUSED, broken_musts, legend
from normspec.spec import clauses
from normspec.text import printable
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import DTYPES, OPS

MOST_COLUMNS_OF_WORDS = 6

# A convention says nothing of a backend that lacks the feature which this clause is about.
_SHOWN_BY = {
    "momentum": "running.update",
    "running_var": "running.variance",
    "running_update": "running.update",
    "masked_output": "mask.statistics",
    "one_value": "batch.single-value",
    "weight": "affine.elementwise",
    "output_dtype": "affine.mixed-dtype",
}
_FUSED_SHOWN_BY = {
    "gate": "fused.gate",
    "parameter_shape": "affine.elementwise",
    "overwrites": "memory.inputs-unchanged",
}


def overview(runs: Sequence[Run]) -> Table:
    """A row for each backend and a column for each area."""
    areas: dict[str, list[str]] = {}
    for clause in _levels(runs):
        areas.setdefault(clause.partition(".")[0], []).append(clause)

    def cell(run: Run, area: str) -> Entry:
        entry = run.verdict(areas[area])
        if count := broken_musts(run.results(areas[area])):
            return entry._replace(text=f"{entry.text} {count}", mark=f"{entry.mark} {count}")
        return entry

    rows = [[run.heading, *(cell(run, area) for area in areas)] for run in runs]
    key = legend(rows, marks=True)
    if any(broken_musts(report.results) for report in reports_of(runs)):
        key += " A number counts the MUST clauses broken."
    head = [corner("backend", runs), *(Entry(printable(area)) for area in areas)]
    return Table(head, rows, key, marks=True)


def by_clause(runs: Sequence[Run]) -> Table:
    """A row for each clause and a column for each backend."""
    rows = [
        [Entry(printable(clause), detail=level), *(run.verdict([clause]) for run in runs)]
        for clause, level in _levels(runs).items()
    ]
    marks = len(runs) > MOST_COLUMNS_OF_WORDS
    head = [corner("clause", runs), *(run.heading for run in runs)]
    return Table(head, rows, legend(rows, marks=marks), marks)


def conventions(runs: Sequence[Run]) -> Table:
    """Each backend's default ε and order of rounding, as observed, and what it declares."""
    defaults, fused = Conventions().as_dict(), _knows_fused(runs)
    shown_by = _SHOWN_BY | (_FUSED_SHOWN_BY if fused else {})
    names = [*shown_by, *["rounding"] * fused]

    def cell(run: Run, name: str) -> Entry:
        if name == "rounding":
            return _rounding(run)
        entry = run.verdict([shown_by[name]])
        declared = {} if run.report is None else run.report.backend.conventions
        if entry.text == "unsupported" or (entry.text == "not run" and name not in declared):
            return entry
        value = declared.get(name, defaults[name])
        return Entry(printable(value), style="" if value == defaults[name] else "differs")

    rows = [[run.heading, _default_eps(run), *(cell(run, n) for n in names)] for run in runs]
    head = [corner("backend", runs), Entry("default eps"), *map(Entry, names)]
    return Table(head, rows, legend(rows, marks=True), marks=True)


def accuracy(runs: Sequence[Run]) -> Table:
    """The worst error over bound on the accuracy MUST clauses, by backend and dtype."""
    levels = _levels(runs)
    musts = [c for c in levels if c.startswith("accuracy.") and levels[c] == "MUST"]

    def cell(run: Run, dtype: str) -> Entry:
        entry = run.verdict(musts, dtype)
        ratios = [
            math.inf if result.worst is None else result.worst
            for result in run.results(musts, dtype)
            if result.worst is not None or result.status == "fail"
        ]
        if not ratios:
            return entry
        worst = figure(max(ratios), 3)
        return entry._replace(text=f"{entry.text} {worst}", mark=f"{entry.mark} {worst}")

    choice = runs[0].choice
    dtypes, ops = choice.dtypes or DTYPES, choice.ops or OPS
    rows = [[run.heading, *(cell(run, dtype) for dtype in dtypes)] for run in runs]
    key = (
        f"{legend(rows, marks=True)} A figure is the worst error over its bound, so up to 1 is"
        " allowed; inf is a failure with no finite figure, such as a NaN."
    )
    if len(ops) > 1:
        key += f" Each cell pools {operator_names(ops)}."
    return Table([corner("backend", runs), *map(Entry, dtypes)], rows, key.strip(), marks=True)


KINDS: dict[str, Callable[[Sequence[Run]], Table]] = {
    "overview": overview,
    "summary": summary,
    "clauses": by_clause,
    "conventions": conventions,
    "accuracy": accuracy,
}


def _levels(runs: Sequence[Run]) -> dict[str, str]:
    """Every clause of this spec, then any that only the reports know."""
    fused = _knows_fused(runs)
    levels: dict[str, str] = {c.id: c.level for c in clauses().values() if fused or c.area != FUSED}
    return levels | {r.clause: r.level for report in reports_of(runs) for r in report.results}


def _knows_fused(runs: Sequence[Run]) -> bool:
    """A table of nothing but version 1.0 has no place for what came after."""
    return {report.spec_version for report in reports_of(runs)} != {"1.0"}


def _rounding(run: Run) -> Entry:
    """The order that was observed, and beneath it any that is declared."""
    if run.report is None:
        return run.verdict([])
    entry = _commonest(observed_rounding(run.report))
    declared = run.report.backend.conventions.get("rounding", "any")
    details = [entry.detail, f"declared {printable(declared)}" * (declared != "any")]
    return entry._replace(detail="; ".join(filter(None, details)))


def _default_eps(run: Run) -> Entry:
    if run.report is None:
        return run.verdict([])
    return _commonest({op: figure(eps, 2) for op, eps in run.report.backend.default_eps.items()})


def _commonest(values: dict[str, str]) -> Entry:
    """The value that most operators have, with those that differ beneath it."""
    if not values:
        return Entry("not observed", style="absent")
    usual = max(values.values(), key=list(values.values()).count)
    others = ", ".join(f"{op} {value}" for op, value in values.items() if value != usual)
    return Entry(printable(usual), detail=printable(others))
