"""One fault as people read it: in a line or two, or in full."""

import re
from collections.abc import Collection, Iterable, Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from normspec.cases.case import Case
from normspec.results.faults import Fault
from normspec.results.records import Backend, Example
from normspec.results.replay import replay_command
from normspec.spec import clauses
from normspec.text import printable
from normspec_adapters.operators import DTYPES, OPS

WIDTH = 100
SHORT = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}
_LABEL = len("imprecise  ")


class Trimmed:
    """A table without the spaces that pad its lines, which would litter a log."""

    def __init__(self, table: RenderableType) -> None:
        self._table = table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in Segment.split_lines(console.render(self._table, options)):
            line = Text.assemble(*((each.text, each.style or "") for each in segments))
            line.rstrip()
            yield line


def brief(fault: Fault) -> RenderableType:
    """Its rank, clause and place, and why beneath. One line, unless it is an unexpected MUST."""
    failure = fault.failure
    others = len({result.clause for result in fault.standing} - {fault.clause})
    clause = printable(fault.clause) + f" +{others}" * bool(others)
    if not fault.unexpected:
        return _line("expected", "yellow", clause, f": {_reason(fault)}")
    if not fault.must:
        why = fault.explanation or failure.message
        return _line("unmet", "yellow", clause, f" ({_place(fault, most=1)}): {why}")
    size = _how_far(failure.worst) if fault.symptom == "output" else ""
    head = Text.assemble((clause, "bold"), f": {printable(_place(fault))}", size and f", {size}")
    table = Table.grid()
    table.add_column(width=_LABEL, style="bold red")
    table.add_column(overflow="fold")
    table.add_row(fault.rank or _word(fault).lower(), head)
    table.add_row("", Text(_why(fault)))
    if failure.misfit:
        table.add_row("", Text(f"not excused: {printable(failure.misfit)}", "yellow"))
    return Trimmed(table)


def describe(fault: Fault, backend: Backend) -> RenderableType:
    """Its clause, cause and condition, its smallest input, and its worst case."""
    failure, clause = fault.failure, clauses().get(fault.clause)
    style = "bold red" if fault.must else "bold yellow"
    title = Text.assemble(
        (f"{_word(fault)} {printable(fault.clause)}", style),
        (f" [{fault.rank}]" if fault.rank else "", style),
        f" ({clause.level}): {clause.title}" if clause else "",
    )
    if not fault.unexpected:
        return Text.assemble(title, f"\n  expected: {printable(_reason(fault))}")
    cause, worst = failure.cause, failure.worst
    rows = {
        "cause": cause.text if cause else "no known cause",
        failure.lead: fault.further_condition,
        "pattern": failure.pattern.text if failure.pattern else "",
        "not excused": failure.misfit,
        "where": "; ".join(map(_listed, zip(*(r.cell for r in fault.unexpected), strict=True))),
        "call": _call(failure.case),  # if there are no inputs
        **failure.inputs,
        "got": failure.got,
        "want": failure.want,
        "problem": failure.message,
    }
    parts = [title, *_rows(rows, replay_command(failure, backend))]
    if worst and worst.case != failure.case and worst.message != failure.message:
        size = _how_far(worst) if fault.symptom == "output" else ""
        text = f"{_call(worst.case)}: {worst.message}" + f"; {size}" * bool(size)
        parts += _rows({"worst": text}, replay_command(worst, backend))
    return Group(*parts)


def _rows(rows: dict[str, str], command: str) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows.items():
        if value:
            table.add_row(Text(printable(name)), Text(printable(value, 2000)))
    yield Trimmed(Padding(table, (0, 0, 0, 2), expand=False))
    if command:  # Never wrapped, so that it can be copied.
        yield Text(f"  {command}", no_wrap=True, overflow="ignore")


def _line(label: str, style: str, clause: str, rest: str) -> Text:
    line = Text.assemble((label.ljust(_LABEL), style), (clause, "bold"), " " * rest.startswith(" "))
    line.append(printable(rest))
    line.truncate(WIDTH, overflow="ellipsis")
    return line


def _word(fault: Fault) -> str:
    if all(result.status == "error" for result in fault.standing):
        return "ERROR"
    return "FAIL" if fault.must else "UNMET"


def _why(fault: Fault) -> str:
    """A cause or a condition is never cut short, since a part of one would be false."""
    failure = fault.failure
    why = printable(fault.explanation, 2000)
    message = failure.worst.message if failure.worst else failure.message
    if not why:
        return printable(f"no known cause: {message}", WIDTH - _LABEL)
    if fault.symptom == "output" or failure.message in why:
        return why
    return f"{why}: {printable(message, max(WIDTH - _LABEL - len(why) - 2, 40))}"


def _reason(fault: Fault) -> str:
    return fault.failure.expected or fault.results[0].expected


def _how_far(worst: Example | None) -> str:
    """Beside a typical right value."""
    if worst is None or worst.error == 0:  # as for an order of rounding
        return ""
    if worst.error is None:  # as it also is for an output of the wrong shape or dtype
        return "not finite" * bool(re.search(r" is -?(nan|inf)\b", worst.message))
    rounded = float(f"{worst.error:.2g}")
    return f"up to {rounded:g}× out" if rounded >= 10 else f"up to {100 * rounded:g}% out"


def _call(case: Case) -> str:
    return f"{case.function}, {case.dtype}, shape {case.shape}"


def _place(fault: Fault, most: int = 3) -> str:
    """Such as "batch_norm, instance_norm backward in f16, bf16"."""
    failure = fault.failure
    backward = failure.case.backward and (failure.worst is None or failure.worst.case.backward)
    ops = _among({result.op for result in fault.standing}, OPS)
    dtypes = _among({result.dtype for result in fault.standing}, DTYPES)
    functions = ", ".join(ops) if len(ops) <= most else f"{len(ops)} operators"
    kinds = "all dtypes" if dtypes == [*DTYPES] else " ".join(SHORT.get(d, d) for d in dtypes)
    return f"{functions}{' backward' * backward} in {kinds}"


def _among(names: set[str], known: Collection[str]) -> list[str]:
    return [name for name in known if name in names] + sorted(names.difference(known))


def _listed(names: Iterable[str], most: int = 6) -> str:
    each = list(dict.fromkeys(names))
    return ", ".join(each[:most]) + (f" and {len(each) - most} more" if each[most:] else "")
