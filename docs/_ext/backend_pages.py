"""A page for each backend: its run, and each clause that it fails, with the counterexample."""

from html import escape

from confirmed import findings
from markup import clause_address, raw
from recorded import runs
from result_tables import framed

from normspec.render.diff import where
from normspec.render.tables.model import Entry, Table
from normspec.render.tables.render import markdown_text
from normspec.render.tables.runs import Run, limits, observed_rounding
from normspec.render.tables.verdicts import FUSED, legend, verdict
from normspec.results.faults import Fault, faults
from normspec.results.records import RANKS, Result
from normspec.results.replay import replay_command
from normspec.results.report import Report
from normspec.spec import AREAS, clauses
from normspec.text import printable
from normspec_adapters.operators import DTYPES, OPS


def toctree() -> str:
    names = (run.page.removesuffix(".html") for run in runs() if run.page)
    return "```{toctree}\n:hidden:\n\n" + "\n".join(names) + "\n```\n"


def page(run: Run, report: Report) -> str:
    parts = [f"# {markdown_text(printable(run.name))}", raw(_facts(report)), _by_operator(report)]
    shown: dict[int, str] = {}
    for area in AREAS:
        failed = [result for result in report.results if result.failed and result.area == area]
        if failed:
            ids = dict.fromkeys(result.clause for result in failed)
            cards = (_card(report, [r for r in failed if r.clause == id], shown) for id in ids)
            parts += [f"## {area}", raw("".join(cards))]
    # Most backends have few fused features, so the facts list those that they have.
    lacking = (r for r in report.results if r.status == "unsupported" and r.area != FUSED)
    reasons = dict.fromkeys(result.note for result in lacking if result.note)
    if reasons:
        parts += ["## What is unsupported", *(f"- {markdown_text(printable(r))}" for r in reasons)]
    return "\n\n".join(parts) + "\n"


def _facts(report: Report) -> str:
    backend, settings = report.backend, report.settings
    cases = sum(result.cases for result in report.results)
    run = [f"{settings.profile} profile", f"seed {settings.seed}", *limits(report)]
    fused = dict.fromkeys(r.clause for r in report.results if r.area == FUSED and r.cases)
    orders = (f"{op}: {order}" for op, order in observed_rounding(report).items())
    facts = {
        "Note": backend.note,
        "Versions": ", ".join(f"{name} {version}" for name, version in backend.versions.items()),
        "Device": backend.device,
        "Fused clauses judged": ", ".join(fused),
        "Order of rounding observed": "; ".join(orders),
        "Specification": report.spec_version,
        "Run": f"normspec {report.suite_version}, {', '.join(run)}; {cases:,} cases judged",
    }
    command = f"normspec run {backend.target} --profile {settings.profile} --seed {settings.seed}"
    rows = "".join(f"<dt>{name}</dt><dd>{_text(fact)}</dd>" for name, fact in facts.items() if fact)
    return f'<dl class="facts">{rows}<dt>Command</dt><dd><code>{_text(command)}</code></dd></dl>'


def _by_operator(report: Report) -> str:
    def cell(op: str, dtype: str) -> Entry:
        results = [result for result in report.results if (result.op, result.dtype) == (op, dtype)]
        entry = verdict(results, whole=report.complete and not report.settings.clauses)
        failed = (result for result in results if result.failed)
        gravest = min(failed, key=lambda r: (r.level, [*RANKS, None].index(r.rank)), default=None)
        return entry._replace(link=f"#{gravest.clause}") if gravest else entry

    rows = [[Entry(op), *(cell(op, dtype) for dtype in DTYPES)] for op in OPS]
    head = [*map(Entry, ("operator", *DTYPES))]
    return framed(Table(head, rows, legend(rows, marks=False)), "by-operator")


def _card(report: Report, failed: list[Result], shown: dict[int, str]) -> str:
    """One failing clause. A counterexample that several share is shown under the first."""
    clause = clauses()[failed[0].clause]
    level = clause.level.lower()
    parts = [
        f'<p class="clause-head"><span class="level {level}">{clause.level}</span> '
        f"<strong>{escape(clause.title)}</strong> "
        f'<a class="permalink" href="../{clause_address(clause.id)}">{clause.id}</a></p>',
        f"<p>Not met by {_text(where(result.cell for result in failed))}.</p>",
    ]
    fresh = 0
    for index, fault in enumerate(faults(report)):
        if all(result.clause != clause.id for result in fault.results):
            continue
        if index in shown:
            link = f'<a href="#counterexample-{index + 1}">under {shown[index]}</a>'
            parts.append(f"<p>The counterexample {link} accounts for this too.</p>")
        else:
            parts.append(_counterexample(index, fault, report, opened=not fresh))
            shown[index], fresh = clause.id, fresh + 1
    parts += [
        f'<p>Confirmed without normspec: <a href="../findings.html#{finding.anchor}">'
        f"{escape(finding.title.replace('`', ''))}</a></p>"
        for finding in findings()
        if any(finding.explains(report.backend.target, result.cell) for result in failed)
    ]
    return f'<div class="clause {level}" id="{clause.id}">{"".join(parts)}</div>'


def _counterexample(index: int, fault: Fault, report: Report, *, opened: bool) -> str:
    failure = fault.failure
    case = failure.case
    values = failure.inputs | {"got": failure.got, "wanted": failure.want}
    rows = "".join(
        f"<dt>{_text(name)}</dt><dd><code>{_text(value)}</code></dd>"
        for name, value in values.items()
        if value
    )
    why = fault.explanation
    cause = f"<p>Likely cause: {_text(why)}</p>" if why else ""
    rank = f"<strong>{failure.rank}</strong>: " if failure.rank else ""
    return (
        f'<details id="counterexample-{index + 1}"{" open" * opened}><summary>'
        f"{rank}<code>{_text(case.function)}</code> in {_text(case.dtype)}, shape {case.shape}"
        f'</summary><p>{_text(failure.message)}</p><dl class="facts">{rows}</dl>{cause}'
        f"<pre>{escape(replay_command(failure, report.backend))}</pre></details>"
    )


def _text(text: str) -> str:
    return escape(printable(text))
