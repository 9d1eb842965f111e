"""A page for each backend: what it gets wrong, and an example of each failing result."""

from html import escape

from confirmed import Finding, confirmed_complaints, findings_in
from counterexamples import example
from markup import clause_address, raw, text
from result_tables import framed

from normspec.render.tables.complaints import RANK_WORDS, Complaint
from normspec.render.tables.model import Entry, Table
from normspec.render.tables.render import markdown_text
from normspec.render.tables.runs import Choice, Run, limits, observed_rounding
from normspec.render.tables.verdicts import FUSED, legend, verdict
from normspec.results.faults import by_cell, faults
from normspec.results.records import Cell
from normspec.results.report import Report
from normspec.spec import AREAS, clauses
from normspec.text import printable
from normspec_adapters.operators import DTYPES, OPS


def page(run: Run, report: Report) -> str:
    run = run._replace(page=run.page.rpartition("/")[2])
    parts = [
        # Dozens of backends would crowd the sidebar and the search. The results lead to each.
        "---\norphan: true\nnosearch: true\n---",
        f"# {markdown_text(printable(run.name))}",
        raw(_facts(report)),
        "The [results](../results.md) set it beside the other backends.",
        "## By operator and dtype",
        _by_operator(run, report),
    ]
    if complaints := sorted(confirmed_complaints(report), key=lambda each: each.place):
        found = {complaint.text: finding for finding, complaint in findings_in(report)}
        items = "".join(_complaint(run, each, found.get(each.text)) for each in complaints)
        parts += ["## What it gets wrong", raw(f'<ul class="complaints">{items}</ul>')]
    cards = _cards(report)
    if cards:
        parts += ["## Examples", "Open a line for a call that breaks the clause, and its cause."]
    for area in AREAS:
        if its := [card for id, card in cards.items() if clauses()[id].area == area]:
            parts += [f"### {area}", raw("".join(its))]
    # Most backends have few fused features, so the facts list those that they have.
    lacking = (r for r in report.results if r.status == "unsupported" and r.area != FUSED)
    reasons = dict.fromkeys(result.note for result in lacking if result.note)
    if reasons:
        parts += ["## What is unsupported", *(f"- {markdown_text(printable(r))}" for r in reasons)]
    return "\n\n".join(parts) + "\n"


def _facts(report: Report) -> str:
    backend, settings = report.backend, report.settings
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
        "Run": f"normspec {report.suite_version}, {', '.join(run)}; {report.cases:,} cases judged",
    }
    command = f"normspec run {backend.target} --profile {settings.profile} --seed {settings.seed}"
    command += "".join(f" --op {op}" for op in settings.ops)
    command += "".join(f" --dtype {dtype}" for dtype in settings.dtypes)
    command += " --giant" * settings.giant
    rows = "".join(f"<dt>{name}</dt><dd>{text(fact)}</dd>" for name, fact in facts.items() if fact)
    return f'<dl class="facts">{rows}<dt>Command</dt><dd><code>{text(command)}</code></dd></dl>'


def _by_operator(run: Run, report: Report) -> str:
    def cell(op: str, dtype: str) -> Entry:
        results = [result for result in report.results if (result.op, result.dtype) == (op, dtype)]
        entry = verdict(results, whole=report.complete and not report.settings.clauses)
        return entry._replace(link=run.example(results))

    rows = [[Entry(str(Choice((op,)))), *(cell(op, dtype) for dtype in DTYPES)] for op in OPS]
    head = [*map(Entry, ("operator", *DTYPES))]
    return framed(Table(head, rows, legend(rows, marks=False)), "by-operator")


def _complaint(run: Run, complaint: Complaint, finding: Finding | None) -> str:
    label = RANK_WORDS[complaint.rank] if complaint.must else "SHOULD unmet"
    link = f'<a href="{escape(run.example(complaint.typical))}">{text(complaint.text)}</a>'
    script = f' (<a href="../findings.html#{finding.anchor}">script</a>)' if finding else ""
    return f"<li><b>{label}:</b> {link}{script}</li>"


def _cards(report: Report) -> dict[str, str]:
    """Each failing clause, with an example for each operator and dtype that fails it."""
    confirmed: dict[Cell, str] = {}
    for finding, complaint in findings_in(report):
        for result in complaint.results:
            confirmed[result.cell] = confirmed.get(result.cell, "") + _confirmation(finding)
    its_faults = by_cell(faults(report))
    examples: dict[str, str] = {}
    for result in (result for result in report.results if result.failed):
        cell = result.cell
        shown = example(result, its_faults[cell], report.backend, confirmed.get(cell, ""))
        examples[result.clause] = examples.get(result.clause, "") + shown
    return {id: _card(id, body) for id, body in examples.items()}


def _confirmation(finding: Finding) -> str:
    link = f'<a href="../findings.html#{finding.anchor}">{text(finding.title.replace("`", ""))}</a>'
    return f"<p><b>Confirmed without normspec:</b> {link}</p>"


def _card(id: str, body: str) -> str:
    clause = clauses()[id]
    level = clause.level.lower()
    return (
        f'<div class="clause {level}" id="{id}"><p class="clause-head">'
        f'<span class="level {level}">{clause.level}</span> '
        f"<strong>{escape(clause.title.replace('`', ''))}</strong> "
        f'<a class="permalink" href="../{clause_address(id)}">{id}</a></p>{body}</div>'
    )
