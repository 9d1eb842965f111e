"""The site's tables: those of ``normspec table``, and two more for porting."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, islice, product

from backend_groups import grouped
from markup import clause_address, raw
from recorded import runs

from normspec.render.tables.kinds import by_clause, overview
from normspec.render.tables.model import Entry, Table
from normspec.render.tables.render import html
from normspec.render.tables.runs import Run, corner
from normspec.results.records import RANKS, Result
from normspec_adapters.operators import DTYPES, OPS

BASIC = "formula.definition"
# A backend has a feature if it takes on the cases of the clause that is about it.
FEATURES = {
    "several axes": "axes.trailing",
    "inner axes": "axes.any",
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
    return framed(in_groups(kind, runs()), kind.__name__.replace("_", "-"))


def in_groups(kind: Callable[[Sequence[Run]], Table], runs: Sequence[Run]) -> Table:
    """A table with a row for each backend, in groups. Their notes are on their own pages."""
    groups = grouped(runs)
    table = kind([run for its in groups.values() for run in its])
    rows = iter([first._replace(note=""), *rest] for first, *rest in table.rows)
    headed = [[[Entry(name)], *islice(rows, len(its))] for name, its in groups.items()]
    return table._replace(rows=[*chain(*headed)], legend=f"{table.legend} {not_run(runs)}".strip())


def not_run(runs: Sequence[Run]) -> str:
    names = [run.name for run in runs if run.report is None]
    return f"Not run: {', '.join(names)}." * bool(names)


def framed(table: Table, style: str) -> str:
    """The table in a frame that scrolls and says so, with its notes outside."""
    first, *rest = table.head
    # The headings stay in view, so they are kept short.
    legend = f"{table.legend} {first.detail and f'The table is of {first.detail}.'}".strip()
    table = table._replace(head=[first._replace(detail=""), *rest], legend=legend)
    grid, notes = html(table).split("</table>")
    right = '<p class="cue columns" aria-hidden="true">Scroll sideways for more columns →</p>'
    below = '<p class="cue rows" aria-hidden="true">Scroll the table for more rows ↓</p>'
    frame = f'<div class="results {style}" tabindex="0">{grid}</table></div>'
    framed = f'<div class="frame">{right}{frame}{below}</div>'
    # Marks cannot be read until their key has been.
    return raw(notes + framed if table.marks else framed + notes)


def areas(runs: Sequence[Run]) -> Table:
    """Backend by area, with each area leading to what it is about."""
    table = overview(runs)
    first, *rest = table.head
    return table._replace(head=[first, *(e._replace(link="#areas") for e in rest)])


def clause_table() -> str:
    """Clause by backend, with each clause leading to its text."""
    table = by_clause([run for its in grouped(runs()).values() for run in its])
    first, *names = table.head
    head = [first, *(name._replace(detail="", note="") for name in names)]
    rows = [
        [first._replace(link=clause_address(first.text)), *map(_narrow, rest)]
        for first, *rest in table.rows
    ]
    key = re.sub(rf"\b({'|'.join(RANKS)}) \(", lambda r: f"✗{r[0][0].upper()} {r[0]}", table.legend)
    return framed(table._replace(head=head, rows=rows, legend=key), "by-clause")


def _narrow(entry: Entry) -> Entry:
    """With a rank's initial for its name, so that many backends fit."""
    return entry._replace(mark=re.sub(r"✗ (\w)\w+", lambda r: f"✗{r[1].upper()}", entry.mark))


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
