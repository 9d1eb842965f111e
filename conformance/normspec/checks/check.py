"""What a check is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from normspec.cases.case import Case
from normspec.checks.procedures import Procedure, values
from normspec.oracle.outcome import Subject

Pinned = Callable[[Case], Iterable[Case]]


@dataclass(frozen=True)
class Check:
    """How one clause is tested, beside the cases of the search that bear on it."""

    clause: str
    pinned: Pinned
    """Makes cases from the plainest one, the most telling first. Each has a reason in the spec."""
    applies: Callable[[Case], bool] = lambda _: True
    """Whether the clause concerns the operator of a case."""
    about: tuple[Subject, ...] = ("y",)
    """What the clause speaks of. A problem with anything else is charged to another clause."""
    procedure: Procedure = values
    claims: tuple[str, ...] = ()
    """Clause prefixes whose failures this check reports as its own."""
    needs: tuple[str, ...] = ()
    """Attributes of the adapter without which the clause is unsupported."""
    varies: str = ""
    """The factor without whose other values the clause is unsupported, if limits may fix it."""
    thorough: Pinned = lambda _: ()
    """More cases, too large for the other profiles."""
    without: str = "no case could be judged"
    """Why the clause is not applicable, where it has no cases."""

    def concerns(self, op: str) -> bool:
        return self.applies(Case(op, "float32", ()))


def varying(*changes: dict[str, Any], **always: Any) -> Pinned:
    """The plainest case with each of these changes in turn."""
    return lambda plain: [plain.but(**always | change) for change in changes or [{}]]


def in_both_modes(pinned: Pinned) -> Pinned:
    """The same cases, and for BatchNorm each in inference too."""
    return lambda plain: [
        case.but(training=training)
        for case in pinned(plain)
        for training in (True, False)[: 1 + case.operator.takes("training")]
    ]
