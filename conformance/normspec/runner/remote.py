"""A worker in another process, replaced whenever the backend takes it down."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any

from normspec.cases.case import Case
from normspec.cases.geometry import plainest
from normspec.cases.space import Choices
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.faults import unexplained
from normspec.diagnosis.severity import symptom
from normspec.results.records import Backend, Cell, Coverage, Failure, Settings, Support
from normspec.runner.call_log import CallLog
from normspec.runner.console import say
from normspec.runner.deaths import Death
from normspec.runner.isolated import Request, Target
from normspec.runner.patience import Patience, describe
from normspec.runner.plan import Unit
from normspec.runner.search import Searched
from normspec.runner.spare import Spare
from normspec.runner.supervised import Died, Order, WorkerProcess
from normspec.runner.tally import Tally
from normspec.runner.trouble import DAMAGE, NO_MEMORY, Allowance, Trouble, damage, for_memory
from normspec.runner.watched import Ruling
from normspec_adapters import NotApplicable, SetupError

_DAMAGES = 3
"""How often a unit starts something again after a death that an earlier call brought about."""


class Tainted(Exception):
    """A call harmed the process unnoticed, so its unit must be run again, with more care."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit


class _Damaged(Exception):
    """Processes keep dying of what earlier calls did to them."""


class RemoteWorker:
    """A stand-in for a `Worker`, with the same methods, each of which may raise Tainted."""

    def __init__(
        self,
        context: Any,
        target: Target,
        settings: Settings,
        timeout: float,
        tainted: dict[Unit, int],
    ) -> None:
        """All workers share the units that are `tainted`, each with its `Trouble.followers`."""
        self._order = Order(target, settings, CallLog(context), Patience(timeout))
        self._process = WorkerProcess(context, self._order)
        self._spares = [Spare(context, self._order, checked=each) for each in (False, True)]
        self._spare_works, self._tainted = True, tainted
        self._busy = RLock()
        self._trouble = Trouble()
        self._damage: dict[Unit, Finding] = {}
        self._expected: dict[Unit, Finding] = {}

    def describe(self) -> Backend:
        backend: Backend = self._inquire("describe")
        return backend

    def on_gpu(self) -> bool:
        return bool(self._inquire("on_gpu"))

    def dtypes(self) -> set[str]:
        dtypes: set[str] = self._inquire("dtypes")
        return dtypes

    def ops(self) -> set[str]:
        ops: set[str] = self._inquire("ops")
        return ops

    def tally(self, cell: Cell, earlier: Sequence[Case]) -> Tally:
        trouble = self._begin(cell.op, cell.dtype)
        if trouble.hopeless:
            if not trouble.last:
                return Tally(note=NO_MEMORY)
            note = f"not run, after the backend repeatedly failed: {trouble.last.problem.message}"
            return Tally(note=note, findings=[trouble.last._replace(clause=cell.clause)])
        try:
            result: Tally = self._persist(
                Request("tally", (cell, earlier), cell.clause.startswith("size"))
            )
            trouble.lost = 0 if result.cases else trouble.lost
        except Died as died:
            result = trouble.fatal(cell.clause, died.death)
        except _Damaged:
            result = Tally(hidden_by=self._damage.get(Unit(cell.op, cell.dtype)))
        return result + self._damage_in(cell.op, cell.dtype)

    def search(
        self, plain: Case, known: Sequence[Finding], draws: Sequence[Choices], again: bool
    ) -> Searched:
        trouble, lost = self._begin(plain.op, plain.dtype), Tally()
        searched: Searched | None = None
        trouble.allowance = Allowance()
        while not trouble.hopeless:
            try:
                searched = self._persist(Request("search", (plain, known, draws, again), True))
                break
            except Died as died:
                lost += trouble.fatal("size.any", died.death)
                if (case := died.death.calls[-1]) in (plain, plain.but(dy="none")):
                    break
                trouble.rulings[case] = NotApplicable("already fails")
            except _Damaged:
                break
        searched, unit = searched or self._unsearched(plain), Unit(plain.op, plain.dtype)
        # The backward is searched last. Harm that was not met again by then must not be lost.
        if plain.backward and unit in self._expected and not trouble.has_met_a_death:
            self._damage.setdefault(unit, self._expected[unit])
        for clause, tally in ("size.any", lost), (DAMAGE, self._damage_in(plain.op, plain.dtype)):
            if tally.findings:
                searched.tallies[clause] = searched.tallies.get(clause, Tally()) + tally
        if searched.coverage and (size := trouble.too_large.get(plain.function)):
            searched.coverage.left_out.append(f"{size:,} elements or more: {NO_MEMORY}")
        return searched

    def explain(self, findings: list[Finding]) -> list[Failure]:
        """If deaths cannot be looked into, they stand as they are, and the rest are explained."""
        op, given_up = findings[0].case.op, [_as_fatal(finding) for finding in findings]
        wary = any(_is_death(finding) and not finding.problem.fatal for finding in findings)
        for each in (findings, given_up):
            self._trouble = replace(self._begin(op), allowance=Allowance(), damaged=0)
            self._trouble.wary |= wary
            with suppress(Died, _Damaged):
                failures: list[Failure] = self._persist(Request("explain", (each,)))
                return failures
        # Those that lead to a death, even so, should cost only their own explanation.
        return [failure for finding in given_up for failure in self._explain_alone(finding)]

    def close(self) -> None:
        """Stop for good, even in the middle of another thread's call."""
        self._order.closed.set()
        self._discard()

    def _discard(self) -> None:
        with self._busy:
            self._process.discard()
            for spare in self._spares:
                spare.discard()

    def _unsearched(self, plain: Case) -> Searched:
        """A search that was given up. For lack of memory there is no failure to show for it."""
        starved = {case.function for case in self._trouble.starved}
        no_memory = bool(starved) and not self._trouble.last
        why = f"nothing more: {NO_MEMORY if no_memory else 'the backend crashes or hangs'}"
        coverage = Coverage(plain.function, plain.dtype, 0, 0, [why])
        if no_memory and plain.function in starved:
            return Searched({}, coverage, support=Support(plain.function, plain.dtype, NO_MEMORY))
        return Searched({}, coverage)

    def _explain_alone(self, finding: Finding) -> list[Failure]:
        if not self._trouble.hopeless:
            with suppress(Died, _Damaged):
                failures: list[Failure] = self._persist(Request("explain", ([finding],)))
                return failures
        return [unexplained(finding)]

    def _inquire(self, method: str) -> Any:
        with self._busy:
            return self._call(Request(method))

    def _begin(self, *unit: str) -> Trouble:
        if unit != self._trouble.unit:
            if self._trouble.unverified or self._trouble.wary:
                self._discard()
            tainted = [n for each, n in list(self._tainted.items()) if each[: len(unit)] == unit]
            self._trouble = Trouble(unit, bool(tainted), bool(tainted), max(tainted, default=0))
        return self._trouble

    def _damage_in(self, op: str, dtype: str) -> Tally:
        found = self._damage.get(Unit(op, dtype))
        return Tally(findings=[found] if found else [])

    def _persist(self, request: Request) -> Any:
        """Make the request again after each death, knowing more. Raises Died on giving up."""
        with self._busy:
            for spare in self._spares:
                spare.two_threads = request.two_threads
            while True:
                started = time.monotonic()
                try:
                    return self._call(request)
                except Died as died:
                    death = died.death
                    # The waits for a hang have limits of their own.
                    seconds = 0 if death.kind == "hang" else time.monotonic() - started
                    self._trouble.allowance.spend(seconds, dear=death.is_crash)
                    self._recover(death)

    def _call(self, request: Request) -> Any:
        trouble = self._trouble
        self._order.patience = replace(
            self._order.patience, confirming=bool(trouble.stalled), hung=trouble.hung
        )
        ask = trouble.wary or bool(trouble.rulings)
        answer = self._process.call(request._replace(ask=ask), self._rule)
        self._order.patience = replace(self._order.patience, compiles=answer.compiles)
        trouble.unverified += answer.unverified
        if answer.unverified and trouble.unverified <= 2:
            self._process.discard()
        return answer.result

    def _rule(self, case: Case) -> Ruling:
        """Spare the worker, and all that it has worked out, a call that would kill it."""
        trouble = self._trouble
        if not trouble.wary or case in trouble.rulings or trouble.ruling(case):
            return trouble.ruling(case)
        spare = self._spares[trouble.checked]
        losses, started = spare.losses, time.monotonic()
        death = self._in_spare(partial(spare.foresee, case, trouble.followers))
        if spare.losses > losses:
            trouble.allowance.spend(time.monotonic() - started)
        if death is None:
            trouble.rulings[case] = None
        elif death.is_crash and not trouble.allowance.is_spent:
            trouble.learn(case, death)
        else:
            raise Died(death)
        return trouble.ruling(case)

    def _in_spare[T](self, trial: Callable[[], T]) -> T | None:
        try:
            return trial() if self._spare_works else None
        except SetupError:  # The backend cannot be loaded twice, as on a GPU in exclusive mode.
            self._spare_works = False
            return None

    def _recover(self, death: Death) -> None:
        """Learn what will get the request further the next time, or else raise."""
        trouble, case = self._trouble, death.calls[-1]
        if death.kind == "hang":
            self._confirm_hang(death)
            return
        if death.kind == "crash":
            if not (confirmed := self._confirm_crash(death)):
                self._trace(death)
                return
            death = confirmed
        elif not death.is_crash and case not in trouble.starved and not trouble.allowance.is_spent:
            trouble.starved.add(case)
            return
        if for_memory(case, death) and case.function not in trouble.told:
            trouble.told.add(case.function)
            say(f"{self._order.target.name}: {describe(case)} is not judged: {NO_MEMORY}")
        again = bool(trouble.ruling(case))
        if again or case == plainest(case.op, case.dtype) or trouble.allowance.is_spent:
            raise Died(death)
        trouble.wary |= death.is_crash
        trouble.learn(case, death)

    def _confirm_crash(self, death: Death) -> Death | None:
        """How the last call kills a fresh process. None if other calls may be to blame."""
        checked = self._trouble.checked
        afresh = partial(self._spares[checked].afresh, death.calls[-1:])
        again = self._in_spare(afresh) if len(death.calls) > 1 else death
        if not self._spare_works:
            return death
        # An overrun that is seen by luck may have others beside it, which a checked heap shows.
        if again is None or (not checked and (death.of_heap or again.of_heap)):
            return None
        return again if again.kind == "crash" else death

    def _confirm_hang(self, death: Death) -> None:
        trouble, case = self._trouble, death.calls[-1]
        # One that hangs now here, now there, is confirmed by the third time.
        if case in trouble.stalled or len(trouble.stalled) > 1 or trouble.hung:
            trouble.hung.append(case.function)
            raise Died(death)
        trouble.stalled.append(case)
        name = self._order.target.name
        say(f"{name}: {describe(case)} seems to hang; trying again in a fresh process, for longer")

    def _trace(self, death: Death) -> None:
        """Look for the earlier call that is to blame for a death."""
        trouble = self._trouble
        trouble.damaged += 1
        if trouble.damaged > _DAMAGES:
            raise _Damaged
        spare = self._spares[True]
        culprit = self._in_spare(partial(spare.culprit, death.calls))
        finding = damage(death, culprit)
        unit = Unit(finding.case.op, finding.case.dtype)
        followers = self._in_spare(partial(spare.followers, culprit)) if culprit else None
        # Harm that can be brought out at will is met again, and is then charged like any crash.
        if followers is not None and unit not in self._tainted:
            self._expected[unit] = finding
        else:
            self._damage.setdefault(unit, finding)
            if culprit:
                trouble.rulings[culprit] = NotApplicable("it damages the process")
        if unit not in self._tainted:
            self._tainted[unit], self._trouble = followers or 0, Trouble(wary=True)
            raise Tainted(unit)


def _is_death(finding: Finding) -> bool:
    return symptom(finding.problem) == "death"


def _as_fatal(finding: Finding) -> Finding:
    fatal = finding.problem.fatal or _is_death(finding)
    return finding._replace(problem=finding.problem._replace(fatal=fatal))
