"""Running one case again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from normspec.backend.arguments import History
from normspec.backend.session import Session
from normspec.backend.state import judging
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import should_raise
from normspec.checks import giant, procedures
from normspec.checks.catalogue import CHECKS
from normspec.checks.check import Check
from normspec.diagnosis import evidence
from normspec.oracle.outcome import Outcome, Problem
from normspec.results.replay import decode
from normspec.runner.plan import MOST_AXES, MOST_ELEMENTS
from normspec.runner.trouble import DAMAGE
from normspec.spec import clauses
from normspec.text import printable
from normspec_adapters import Adapter, NotApplicable, SetupError, Unsupported
from normspec_adapters.errors import choose
from normspec_adapters.operators import DTYPES, OPS

MOST_STEPS = 16


@dataclass(frozen=True, repr=False)
class Replay:
    """What one case gives now. It prints its inputs, outputs and problems."""

    problems: list[str]
    details: dict[str, str]
    traceback: str = ""
    """The backend's own, if it raised."""

    @property
    def passed(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        rows = [f"{name:<12}  {text}" for name, text in self.details.items() if text]
        rows += [self.traceback] * bool(self.traceback)
        return "\n".join([*rows, *([f"FAIL: {each}" for each in self.problems] or ["pass"])])


class Recorder(Session):
    """A session that remembers its calls."""

    def __init__(self, adapter: Adapter, before: Callable[[Call], object] = lambda _: None) -> None:
        """`before` is told of each call that is about to be made."""
        super().__init__(adapter)
        self._before = before
        self.outcomes: list[Outcome] = []
        self.reused: list[bool | None] = []
        """For each call of a sequence, whether it got the arrays of the one before."""

    def suit(self, case: Case) -> Case:
        with self._unrecorded():
            return super().suit(case)

    def ever_answers(self, case: Case) -> bool:
        with self._unrecorded():
            return super().ever_answers(case)

    def call(self, call: Call, history: History | None) -> Outcome:
        if call.case.saved:
            with self._unrecorded():  # for the calls that learn the forward's form
                self.forward_of(call)
        self._before(call)
        return super().call(call, history)

    def guard(self, case: Case, action: Callable[[], Outcome]) -> Outcome:
        # An invalid call is made from the valid one before it, and does not go through `call`.
        if self.outcomes and should_raise(case):
            self._before(self.outcomes[-1].call.but(case))
        return action()

    def invoke(self, call: Call, history: History | None = None) -> Outcome:
        reused = None if history is None else bool(history.arguments)
        self.outcomes.append(super().invoke(call, history))
        self.reused.append(reused)
        return self.outcomes[-1]

    @contextmanager
    def _unrecorded(self) -> Iterator[None]:
        """For the calls that are made to learn what the backend takes."""
        before = len(self.outcomes)
        try:
            yield
        finally:
            del self.outcomes[before:], self.reused[before:]


def read_case(word: str) -> tuple[Check, Case]:
    """The check and the case that a report's replay command names."""
    clause, case = decode(word)
    check = CHECKS[choose("clause", clause, CHECKS)]
    case = case.but(
        op=choose("operator", case.op, filter(check.concerns, OPS)),
        dtype=choose("dtype", case.dtype, DTYPES),
    )
    if len(case.steps) > MOST_STEPS:
        raise SetupError(f"A case has at most {MOST_STEPS} steps. Copy it from a report.")
    largest = 2**33 if check.procedure is giant.tiled else MOST_ELEMENTS
    if min(case.shape) < 0 or len(case.shape) > MOST_AXES or max(case.size, *case.shape) > largest:
        raise SetupError(f"The shape {case.shape} is negative, or over {largest} elements.")
    if should_raise(case) and check.clause == DAMAGE:  # An invalid call can do damage too.
        check = replace(check, procedure=procedures.refusal)
    mangled = case.seed < 0 or not case.scale > 0 or (case.inference and case.running == "none")
    if mangled or (should_raise(case) and check.procedure is not procedures.refusal):
        raise SetupError("That case is not a valid call. Copy it from a report.")
    return check, case


@judging()
def rerun(session: Session, check: Check, case: Case) -> tuple[Outcome, Replay]:
    """Put the case to the backend."""
    try:
        outcome = check.procedure(session, case)
    except (Unsupported, NotApplicable) as reason:
        raise SetupError(f"The backend cannot take this case: {reason}.") from None
    # The call that learnt what the backend takes was its first, and may have been this very case.
    firsts = (first for first in session.first_failures if first.call.case == case)
    outcome = outcome if outcome.problems else next(firsts, outcome)
    optional = clauses()[check.clause].level == "SHOULD"
    problems: list[Problem] = [
        p for p in outcome.problems if not optional or p.subject in check.about
    ]
    details = evidence.inputs(outcome, session)
    if problems:
        shown = evidence.got_and_want(outcome, problems[0], session.conventions)
        details["got"], details["want"] = shown
    traceback = next((problem.traceback for problem in problems if problem.traceback), "")
    return outcome, Replay([printable(problem.message) for problem in problems], details, traceback)
