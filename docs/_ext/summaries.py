"""What each backend gets wrong: in all, and on a page for each operator and dtype."""

from itertools import product

from backend_groups import grouped
from confirmed import confirmed_complaints
from markup import raw
from recorded import runs
from result_tables import framed, in_groups, not_run

from normspec.render.tables.complaints import operator_names
from normspec.render.tables.kinds import accuracy
from normspec.render.tables.model import Entry, Table
from normspec.render.tables.runs import Choice, Run
from normspec.render.tables.summary import summary
from normspec_adapters.operators import DTYPES, OPS

FOLDER = "compare"
HEADLINE = ("torch", "torch:cuda", "jax", "flax", "keras", "tensorflow", "onnxruntime", "numpy")
EVERYTHING = Choice()


def headline_table() -> Table:
    """The best-known backends, for the README and the front page."""
    ran = {run.name: run for run in runs() if run.report is not None}
    return summary([ran[name] for name in HEADLINE if name in ran], confirmed_complaints)


def headline() -> str:
    return framed(headline_table(), "summary")


def table(choice: Choice = EVERYTHING) -> str:
    chosen = _runs(choice)
    whole = summary(chosen, lambda _: [])
    rows = [
        row
        for name, its in grouped(chosen).items()
        for row in ([Entry(name)], *summary(its, confirmed_complaints).rows)
    ]
    legend = f"{whole.legend} {not_run(chosen)}".strip()
    return framed(whole._replace(rows=rows, legend=legend), "summary")


def picker(choice: Choice = EVERYTHING) -> str:
    """Two rows of links. Each changes the operator or the dtype, and keeps the other."""

    def link(text: str, to: Choice) -> str:
        current = ' aria-current="page"' * (to == choice)
        return f'<a href="{_top(choice)}{_name(to)}.html"{current}>{text}</a>'

    ops = (link(operator_names(op) or "All", choice._replace(ops=op)) for op in _each(OPS))
    dtypes = (link("".join(d) or "All", choice._replace(dtypes=d)) for d in _each(DTYPES))
    return raw(
        '<nav class="picker" aria-label="Operator and dtype">'
        f"<b>Operator</b><p>{''.join(ops)}</p><b>dtype</b><p>{''.join(dtypes)}</p></nav>"
    )


def pages() -> dict[str, str]:
    choices = (Choice(*each) for each in product(_each(OPS), _each(DTYPES)))
    return {_name(choice): _page(choice) for choice in choices if choice}


def _page(choice: Choice) -> str:
    title = str(choice)
    options = [*(f"--op {op}" for op in choice.ops), *(f"--dtype {d}" for d in choice.dtypes)]
    parts = [
        "---\norphan: true\nnosearch: true\nhide-toc: true\n---",
        f"# {title[0].upper()}{title[1:]}",
        picker(choice),
        "In each group the best comes first, by the [rank](../results.md#reading-the-table) of its "
        "worst fault and then by its error. An error of up to 1 × the "
        "[bound](#accuracy.bound) is allowed, and is mostly chance, so backends that break no "
        "MUST are tied. Each fault leads to an example.",
        table(choice),
    ]
    if not choice.dtypes:
        supported = [run for run in _runs(choice) if _has_accuracy(run)]
        parts += ["## Accuracy by dtype", framed(in_groups(accuracy, supported), "accuracy")]
    command = f"normspec table REPORT --kind summary {' '.join(options)}"
    return "\n\n".join([*parts, f"For your own reports: [`{command}`](../tables.md)."]) + "\n"


def _has_accuracy(run: Run) -> bool:
    results = [] if run.report is None else run.report.results
    return any(result.area == "accuracy" and result.cases for result in results)


def _runs(choice: Choice) -> list[Run]:
    return [run.only(choice)._replace(page=run.page and _top(choice) + run.page) for run in runs()]


def _each(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [(), *((name,) for name in names)]


def _name(choice: Choice) -> str:
    return f"{FOLDER}/{'-'.join([*choice.ops, *choice.dtypes])}" if choice else "results"


def _top(choice: Choice) -> str:
    """The way from a choice's page to the top of the site."""
    return "../" * bool(choice)
