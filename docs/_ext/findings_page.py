"""The findings, from docs/findings/findings.toml and the scripts beside it."""

import ast
import tomllib
from functools import cache

import msgspec
from recorded import DOCS, runs, slug

from normspec.results.records import Cell
from normspec.spec import clauses

FOLDER = DOCS / "findings"


class Cover(msgspec.Struct):
    """Some results of one clause. No `ops` or `dtypes` means all."""

    clause: str
    ops: list[str] = []
    dtypes: list[str] = []


class Finding(msgspec.Struct):
    """A script that shows a fault without normspec, and the failures that it accounts for."""

    script: str
    targets: list[str]
    covers: list[Cover]
    documented: str = ""
    """Where the project itself describes this behaviour. Otherwise it is a fault."""

    @property
    def source(self) -> str:
        return (FOLDER / self.script).read_text("utf-8")

    @property
    def docstring(self) -> str:
        return ast.get_docstring(ast.parse(self.source)) or ""

    @property
    def title(self) -> str:
        return self.docstring.partition("\n")[0].removesuffix(".")

    @property
    def anchor(self) -> str:
        return slug(self.script).replace("_", "-").lower()

    @property
    def level(self) -> str:
        """MUST if it breaks any MUST clause."""
        return min(clauses()[cover.clause].level for cover in self.covers)

    def explains(self, target: str, cell: Cell) -> bool:
        return target in self.targets and any(
            cover.clause == cell.clause
            and cell.op in (cover.ops or [cell.op])
            and cell.dtype in (cover.dtypes or [cell.dtype])
            for cover in self.covers
        )


@cache
def findings() -> list[Finding]:
    content = tomllib.loads((FOLDER / "findings.toml").read_text("utf-8"))
    return msgspec.convert(content["finding"], list[Finding])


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
