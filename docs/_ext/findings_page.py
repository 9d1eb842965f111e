"""The page of findings."""

import ast

from confirmed import Finding, findings
from recorded import runs


def sections() -> str:
    """A section for each finding, under the first backend that it names, MUST before SHOULD."""
    backends: dict[str, list[str]] = {finding.targets[0]: [] for finding in findings()}
    for finding in sorted(findings(), key=lambda finding: finding.level):
        backends[finding.targets[0]].append(_section(finding))
    return "\n".join(f"## {name}\n\n{''.join(each)}" for name, each in backends.items())


def _section(finding: Finding) -> str:
    pages = {run.name: run.page.replace(".html", ".md") for run in runs() if run.page}
    targets = (f"[{name}]({pages[name]})" if name in pages else name for name in finding.targets)
    covered = dict.fromkeys(f"`{cover.clause}`" for cover in finding.covers)
    kind = f"Documented behaviour. {finding.documented}" if finding.documented else "A fault."
    description = finding.docstring.partition("\n")[2].strip()
    after_docstring = ast.parse(finding.source).body[0].end_lineno
    code = "\n".join(finding.source.splitlines()[after_docstring:]).strip()
    return f"""({finding.anchor})=
### {finding.title}

{description}

```{{container}} about
<span class="level {finding.level.lower()}">{finding.level}</span>
Seen in {", ".join(targets)}. Breaks {", ".join(covered)}. {kind}
```

```{{code-block}} python
:caption: docs/findings/{finding.script}

{code}
```

"""
