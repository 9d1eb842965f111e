"""Everything that needs the backend loaded."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from normspec.cases.case import Case
from normspec.clauses.areas import CHECKS
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.explain import explain
from normspec.execution.defaults import default_eps
from normspec.execution.session import Session
from normspec.reports.report import Backend, Cell, Failure, Settings
from normspec.running.tally import Tally, cases_of, tally
from normspec.text import printable
from normspec_adapters import Adapter
from normspec_adapters.targets import load_target

_LACKS = {"parameters": "there is no weight or bias", "running": "there are no running statistics"}


class Worker:
    """Runs checks on one backend, in this process."""

    def __init__(
        self,
        target: Any,
        settings: Settings,
        arrays: str | None = None,
        conventions: Mapping[str, str] | None = None,
        session: Callable[[Adapter], Session] = Session,
    ) -> None:
        """Load anything that `load_target` takes."""
        self.session = session(load_target(target, arrays=arrays, conventions=conventions))
        self.settings = settings
        self._target = str(target) if isinstance(target, str | Path) else ""
        self._declared = dict(conventions or {})

    def describe(self) -> Backend:
        adapter, library = self.session.adapter, self.session.adapter.library
        versions = {**adapter.versions, library.name: library.version}
        return Backend(
            name=printable(adapter.name),
            target=self._target,
            declared=self._declared,
            arrays=adapter.arrays,
            device=printable(library.device),
            versions={printable(name): printable(str(v)) for name, v in versions.items()},
            conventions=adapter.declared.as_dict(),
            default_eps=default_eps(adapter),
            note=printable(adapter.note),
        )

    def on_gpu(self) -> bool:
        return self.session.adapter.library.gpu

    def tally(self, cell: Cell, drawn: Sequence[Case]) -> Tally:
        adapter, check = self.session.adapter, CHECKS[cell.clause]
        kernel = adapter.kernels.get(cell.op) or adapter.kernels.get(f"{cell.op}_backward")
        if kernel is None:
            return Tally(declined=1, note=f"there is no {cell.op}")
        for need in check.needs:
            if not getattr(adapter, need):
                return Tally(declined=1, note=_LACKS[need])
        cases = cases_of(cell, self.settings, drawn, kernel.keywords, self.session.compiles)
        return tally(self.session, check, cases)

    def explain(self, findings: list[Finding]) -> list[Failure]:
        return explain(self.session, findings)
