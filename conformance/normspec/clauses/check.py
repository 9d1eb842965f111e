"""What a check is, and the list of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from normspec.cases.case import Case
from normspec.clauses.procedures import Procedure, values
from normspec.clauses.scope import Scope
from normspec.judgement.outcome import Subject
from normspec_adapters.operators import OPS

OVER_AXES = ("layer_norm", "rms_norm")
BY_CHANNEL = ("batch_norm", "group_norm", "instance_norm")
CENTRED = ("layer_norm", *BY_CHANNEL)
BATCH = ("batch_norm",)

Cases = Callable[[Scope], Iterable[Case]]


@dataclass(frozen=True)
class Check:
    """How one clause is tested."""

    clause: str
    cases: Cases
    ops: tuple[str, ...] = OPS
    about: tuple[Subject, ...] = ("y",)
    """What the clause speaks of. A problem with anything else is charged to another clause."""
    procedure: Procedure = values
    claims: tuple[str, ...] = ()
    """The starts of other clauses' ids, whose features are this clause's own in its cases."""
    needs: tuple[str, ...] = ()
    """Attributes of the adapter without which the clause is unsupported."""
    without: str = "no case could be judged"
    """Why the clause is not applicable, where it has no cases."""


REGISTERED: dict[str, Check] = {}


def check(clause: str, **how: Any) -> Callable[[Cases], Cases]:
    """Register a generator of cases as the check of a clause."""

    def register(cases: Cases) -> Cases:
        REGISTERED[clause] = Check(clause, cases, **how)
        return cases

    return register
