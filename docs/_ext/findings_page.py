"""The page of findings, worst first."""

import ast
import re
from html import escape
from itertools import groupby

from backend_groups import grouped
from confirmed import Finding, findings, findings_in
from markup import clause_address, raw
from recorded import runs

from normspec.render.diff import where
from normspec.render.tables.complaints import RANK_WORDS
from normspec.spec import clauses
from normspec_adapters.operators import DTYPES, OPS


def sections() -> str:
    """The findings that break a MUST, by rank, then those that do not, then the defaults."""

    def place(finding: Finding) -> tuple[object, ...]:
        return finding.default, finding.level, finding.complaint.place[1:]

    parts = [_by_backend()]
    for title, its in groupby(sorted(findings(), key=place), _title):
        parts += [f"## {title}", *map(_section, its)]
    return "\n\n".join(parts)


def _title(finding: Finding) -> str:
    if finding.default:
        return "Defaults that the results leave out"
    return RANK_WORDS[finding.complaint.rank] if finding.level == "MUST" else "SHOULD unmet"


def _by_backend() -> str:
    links = (
        f'<a href="{run.page}#what-it-gets-wrong">{escape(run.name)}</a>&nbsp;({count})'
        for its in grouped(runs()).values()
        for run in its
        if run.report is not None and (count := len(findings_in(run.report)))
    )
    return raw(f'<p class="about">The findings of one backend: {", ".join(links)}.</p>')


def _section(finding: Finding) -> str:
    after_docstring = ast.parse(finding.source).body[0].end_lineno
    code = "\n".join(finding.source.splitlines()[after_docstring:]).strip()
    stored = finding.printed.exists()
    printed = finding.printed.read_text("utf-8").rstrip() if stored else "(not recorded)"
    kind = f"**Documented behaviour.** {finding.documented}" if finding.documented else ""
    return f"""({finding.anchor})=
### {finding.title}

{finding.docstring.partition("\n")[2].strip()}

{kind}

{raw(f'{_about(finding)}<pre class="printed">{escape(_stacked(printed))}</pre>')}
<details class="script"><summary>The script that printed this</summary>

``````{{code-block}} python
:caption: docs/findings/{finding.script}

{code}
``````

</details>
"""


def _stacked(printed: str) -> str:
    """With what was wanted beneath what was got. Only the spacing changes."""
    return re.sub(r"^got (.+[,;]) wanted ", r"got    \1\nwanted ", printed, flags=re.MULTILINE)


def _about(finding: Finding) -> str:
    """How much it matters, and where it was seen."""
    rank, results = finding.complaint.rank, finding.complaint.results
    seen = {name: escape(name) for name in finding.targets}
    for run in runs():
        if run.report is not None and (its := finding.complaint_in(run.report).typical):
            seen[run.report.backend.target] = f'<a href="{run.example(its)}">{escape(run.name)}</a>'
    covered = {cover.clause for cover in finding.covers}
    broken = (f'<a href="{clause_address(id)}">{id}</a>' for id in clauses() if id in covered)
    cells = sorted(
        (result.cell for result in results),
        key=lambda cell: (OPS.index(cell.op), DTYPES.index(cell.dtype)),
    )
    return (
        f'<p class="about"><span class="level {finding.level.lower()}">{finding.level}</span> '
        + f'<span class="rank {rank} {finding.level.lower()}">{rank}</span> ' * bool(rank)
        + f"Seen in {', '.join(seen.values())}"
        + f": {escape(where(cells))}" * bool(cells)
        + f". Breaks {', '.join(broken)}.</p>"
    )
