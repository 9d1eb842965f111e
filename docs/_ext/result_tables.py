"""The site's tables: those of ``normspec table``, and two more for porting."""

from collections.abc import Callable, Sequence
from itertools import product

from markup import clause_address, raw
from recorded import runs

from normspec.render.tables.kinds import by_clause, corner
from normspec.render.tables.model import Entry, Table
from normspec.render.tables.render import html
from normspec.render.tables.runs import Run
from normspec.results.records import Result
from normspec_adapters.operators import DTYPES, OPS

BASIC = "formula.definition"
# A backend has a feature if it takes on the cases of the clause that is about it.
FEATURES = {
    "several axes": "axes.trailing",
    "inner axes": "axes.any",
    "channel axis": "axes.channel",
    "masks": "mask.statistics",
    "weight": "affine.elementwise",
    "mixed dtypes": "affine.mixed-dtype",
    "running statistics": "running.update",
    "gradients": "gradient.input",
    "residual": "fused.residual",
    "saved statistics": "fused.statistics",
    "gate": "fused.gate",
    "8-bit y": "fused.quantise",
}


def show(kind: Callable[[Sequence[Run]], Table]) -> str:
    """One table of every run, as Markdown."""
    return framed(kind(runs()), kind.__name__.replace("_", "-"))


def framed(table: Table, style: str) -> str:
    """The table in a frame that scrolls, with its notes outside."""
    grid, notes = html(table).split("</table>")
    return raw(f'<div class="results {style}" tabindex="0">{grid}</table></div>{notes}')


def linked_clauses(runs: Sequence[Run]) -> Table:
    """Clause by backend, with each clause leading to its text."""
    table = by_clause(runs)
    rows = [[first._replace(link=clause_address(first.text)), *rest] for first, *rest in table.rows]
    return table._replace(rows=rows)


def operators(runs: Sequence[Run]) -> Table:
    """Which operators and dtypes each backend has."""

    def cell(run: Run, name: str) -> Entry:
        basic = run.results([BASIC])
        taken = [result for result in basic if _taken(result)]
        ops, dtypes = {result.op for result in taken}, {result.dtype for result in taken}
        about = [result for result in basic if name in (result.op, result.dtype)]
        return _support(about, set(product(ops, dtypes)))

    rows = [[run.heading, *(cell(run, name) for name in (*OPS, *DTYPES))] for run in runs]
    return Table([corner("backend", runs), *map(Entry, (*OPS, *DTYPES))], rows)


def features(runs: Sequence[Run]) -> Table:
    """Which optional features each backend has."""

    def cell(run: Run, clause: str) -> Entry:
        pairs = {(result.op, result.dtype) for result in run.results([BASIC]) if _taken(result)}
        return _support(run.results([clause]), pairs)

    rows = [[run.heading, *(cell(run, clause) for clause in FEATURES.values())] for run in runs]
    head = [Entry(name, link=clause_address(clause)) for name, clause in FEATURES.items()]
    return Table([corner("backend", runs), *head], rows)


def _taken(result: Result) -> bool:
    return result.status == "pass" or result.failed or bool(result.hidden_by)


def _support(results: Sequence[Result], pairs: set[tuple[str, str]]) -> Entry:
    """Yes, if none of `pairs` of an operator and a dtype is unsupported."""
    if not results:
        return Entry("not run", style="not-run")
    if not any(map(_taken, results)):
        return Entry("no", style="unsupported")
    if any(r.status == "unsupported" and (r.op, r.dtype) in pairs for r in results):
        return Entry("some", style="partial")
    return Entry("yes", style="pass")
