"""Everything that needs the backend loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from normspec.backend.defaults import default_eps
from normspec.backend.session import Session
from normspec.backend.state import insulated
from normspec.cases.case import Case
from normspec.cases.fixed import LARGEST, fixed_factors
from normspec.cases.geometry import plainest
from normspec.cases.interpreted import Ceiling
from normspec.cases.space import Choices
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import DEFINITION, HOME, Finding, attempt
from normspec.diagnosis.explain import explain
from normspec.diagnosis.stages import completed
from normspec.layers.target import LayerAdapter, load, without_fatal_calls
from normspec.results.records import Backend, Cell, Failure, Settings, Support
from normspec.runner.ledger import SEARCHED
from normspec.runner.pinned import pinned_cases
from normspec.runner.plan import Unit, cells
from normspec.runner.search import Search, Searched
from normspec.runner.tally import Tally, tally
from normspec.text import printable
from normspec_adapters import Adapter

_LACKS = {"parameters": "there is no weight or bias", "running": "there are no running statistics"}


def drawn(seed: int) -> Sequence[Choices]:
    """The values that Hypothesis draws for a run's covering arrays."""
    from normspec.runner.drawing import draw_choices

    return draw_choices(seed)


@insulated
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
        """Load anything that `load` takes."""
        adapter = load(target, arrays, conventions, settings.dtypes, settings.shapes)
        if isinstance(adapter, LayerAdapter) and session is Session:  # Nothing watches over it.
            adapter = without_fatal_calls(adapter)
        self.session = session(adapter)
        self.settings = settings
        self.session.shapes = settings.shapes
        self.session.ceiling = Ceiling() if self.session.interpreted else None
        self._target = str(target) if isinstance(target, str | Path) else ""
        self._declared = dict(conventions or {})
        self._searches: dict[Case, Search] = {}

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
            note=printable(adapter.note, 1000),
            shape=next(iter(self.settings.shapes), ()) if self.is_layer else (),
            hints=[printable(hint) for hint in adapter.hints],
        )

    @property
    def is_layer(self) -> bool:
        return isinstance(self.session.adapter, LayerAdapter)

    def on_gpu(self) -> bool:
        return self.session.adapter.library.gpu

    def ops(self) -> set[str]:
        return self.session.adapter.ops

    def dtypes(self) -> set[str]:
        return {*self.session.adapter.dtypes}

    def tally(self, cell: Cell, earlier: Sequence[Case]) -> Tally:
        """Run a check: on cases that failed in `earlier` runs, and then on its pinned ones."""
        adapter, check = self.session.adapter, CHECKS[cell.clause]
        if cell.op not in adapter.ops:
            return Tally(declined=1, note=f"there is no {cell.op}")
        for need in check.needs:
            if not getattr(adapter, need):
                return Tally(declined=1, note=_LACKS[need])
        if check.varies in fixed_factors(adapter.limits, plainest(cell.op, cell.dtype)):
            return Tally(declined=1, note=f"its {check.varies.replace('_', ' ')} is fixed")
        planned = pinned_cases(cell, self.settings, compiles=self.session.compiles)
        pinned = [*map(self.session.fit, planned)]
        # A case that would be too large at the backend's width is made only in part.
        cut = sum(a.size < b.size > LARGEST // 2 for a, b in zip(planned, pinned, strict=True))
        found = tally(self.session, check, [*earlier, *pinned])
        return self._as_run(found + Tally(declined=cut) + self._first_calls())

    def search(
        self, plain: Case, known: Sequence[Finding], draws: Sequence[Choices], again: bool
    ) -> Searched:
        """Search the calls of a case's function and dtype, or go on searching them `again`."""
        if not again or plain not in self._searches:
            unit = Unit(plain.op, plain.dtype)
            # The arrays of other units are large, and done with.
            self._searches = {c: s for c, s in self._searches.items() if (c.op, c.dtype) == unit}
            selected = {cell.clause for cell in cells(self.settings, unit)}
            if self.session.interpreted:  # A hundred rows say nothing of 65,536.
                selected -= {"size.many-groups"}
            if not selected & SEARCHED or not self.session.takes(plain):
                return self._finished(Searched({}, support=self._support(plain)))
            self._searches[plain] = Search(
                self.session,
                plain,
                self.settings,
                selected,
                known,
                draws or drawn(self.settings.seed),
            )
        return self._finished(self._searches[plain].round())

    def _finished(self, searched: Searched) -> Searched:
        if (first := self._first_calls()).findings:
            searched.tallies[DEFINITION] = searched.tallies.get(DEFINITION, Tally()) + first
        return searched._replace(tallies={c: self._as_run(t) for c, t in searched.tallies.items()})

    def _as_run(self, found: Tally) -> Tally:
        """With each failing case as the backend got it."""
        run = [each._replace(case=completed(self.session, each.case)) for each in found.findings]
        return replace(found, findings=run)

    def _support(self, plain: Case) -> Support | None:
        """For a function that is not searched. One that autodiff cannot make was not asked for."""
        if plain.function not in self.session.adapter.given:
            return None
        declined = "" if self.session.takes(plain) else printable(self.session.refusal(plain), 100)
        return Support(plain.function, plain.dtype, declined)

    def _first_calls(self) -> Tally:
        """Failures of a kernel's very first calls that do not recur. Checks find all others."""
        found = Tally()
        while self.session.first_failures:
            first = self.session.first_failures.pop()
            case, again = first.call.case, attempt(values, self.session, first.call.case)
            for problem in first.problems if again and not again.problems else ():
                found.findings.append(Finding(HOME[problem.subject], DEFINITION, case, problem))
        return found

    def explain(self, findings: list[Finding]) -> list[Failure]:
        usual = self.session.ceiling
        # A failure at the user's own shape is shrunk through the sizes below it.
        self.session.ceiling = usual and reduce(
            Ceiling.raised_to, (f.case for f in findings), usual
        )
        try:
            return explain(self.session, findings)
        finally:
            self.session.ceiling = usual
