"""Running one case again."""

from dataclasses import dataclass
from typing import Any

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import is_valid
from normspec.clauses import procedures, tiled
from normspec.clauses.areas import CHECKS
from normspec.clauses.check import Check
from normspec.clauses.spec import clauses
from normspec.diagnosis import evidence
from normspec.execution.session import Session
from normspec.judgement.outcome import Outcome, Problem
from normspec.reports.replay import decode
from normspec.running.plan import MOST_AXES, MOST_ELEMENTS
from normspec.text import printable
from normspec_adapters import Adapter, NotApplicable, SetupError, Unsupported
from normspec_adapters.errors import choose
from normspec_adapters.operators import DTYPES


@dataclass(frozen=True, repr=False)
class Replay:
    """What one case gives now. It prints its inputs, outputs and problems."""

    problems: list[str]
    details: dict[str, str]

    @property
    def passed(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        rows = [f"{name:<12}  {text}" for name, text in self.details.items() if text]
        return "\n".join([*rows, *([f"FAIL: {each}" for each in self.problems] or ["pass"])])


class Recorder(Session):
    """A session that remembers its calls."""

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.outcomes: list[Outcome] = []

    def prepare(self, case: Case) -> Call:
        before = len(self.outcomes)
        call = super().prepare(case)
        del self.outcomes[before:]  # calls made to learn the backend's habits
        return call

    def invoke(self, call: Call, keep: list[Any] | None = None) -> Outcome:
        self.outcomes.append(super().invoke(call, keep))
        return self.outcomes[-1]


def read_case(word: str) -> tuple[Check, Case]:
    """The check and the case that a report's replay command names."""
    clause, case = decode(word)
    check = CHECKS[choose("clause", clause, CHECKS)]
    case = case.but(
        op=choose("operator", case.op, check.ops), dtype=choose("dtype", case.dtype, DTYPES)
    )
    largest = 2**33 if check.procedure is tiled.tiled else MOST_ELEMENTS
    if min(case.shape) < 0 or len(case.shape) > MOST_AXES or max(case.size, *case.shape) > largest:
        raise SetupError(f"The shape {case.shape} is negative, or over {largest} elements.")
    invalid = not is_valid(case) or case.eps < 0 or case.seed < 0 or not case.scale > 0
    if (invalid and check.procedure is not procedures.refusal) or (
        case.inference and case.running == "none"
    ):
        raise SetupError("That case is not a valid call. Copy it from a report.")
    return check, case


def rerun(session: Session, check: Check, case: Case) -> tuple[Outcome, Replay]:
    """Put the case to the backend."""
    try:
        outcome = check.procedure(session, case)
    except (Unsupported, NotApplicable) as reason:
        raise SetupError(f"The backend cannot take this case: {reason}.") from None
    optional = clauses()[check.clause].level == "SHOULD"
    problems: list[Problem] = [
        p for p in outcome.problems if not optional or p.subject in check.about
    ]
    details = evidence.inputs(outcome)
    if problems:
        shown = evidence.got_and_want(outcome, problems[0], session.conventions)
        details["got"], details["want"] = shown
    return outcome, Replay([printable(problem.message) for problem in problems], details)
