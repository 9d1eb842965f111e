"""Charging a failure to the right clause, so that one fault turns one area red.

Cases cross many features. A failing one is stripped of them one after another, and the failure
is charged to the feature whose removal cures it.
"""

from typing import NamedTuple

from normspec.cases.case import Case
from normspec.cases.families import medley
from normspec.cases.geometry import extent
from normspec.clauses.check import Check
from normspec.clauses.procedures import Procedure, values
from normspec.diagnosis.features import FEATURES, HARD_DATA, MIXED, ordinary_eps
from normspec.execution.session import Session
from normspec.judgement.outcome import Outcome, Problem, Subject
from normspec_adapters import NotApplicable, Unsupported

DEFINITION = "formula.definition"


class Finding(NamedTuple):
    """A failing case, and the clause that it is charged to."""

    clause: str
    check: str
    """The clause whose procedure shows the failure."""
    case: Case
    problem: Problem
    everywhere: bool = False
    """Whether even the simplest case fails."""


_HOME: dict[Subject, str] = {
    "y": DEFINITION,
    "running": "running.update",
    "dx": "gradient.input",
    "parameters": "gradient.parameters",
    "dtype": "formula.shape-dtype",
    "masked": "mask.output",
    "inputs": "memory.inputs-unchanged",
    "surroundings": "memory.surroundings",
}


def attempt(procedure: Procedure, session: Session, case: Case) -> Outcome | None:
    """Try a case of our own making, which the backend is free to decline."""
    try:
        return procedure(session, case)
    except (Unsupported, NotApplicable):
        return None


def blame(session: Session, check: Check, case: Case, problem: Problem) -> Finding:
    """Find the clause that a problem in one of `check`'s cases belongs to."""
    subject = problem.subject
    if problem.fatal:
        return Finding(check.clause, check.clause, case, problem)
    if case.data == "medley":
        # One of its members, alone, says more about the cause.
        for member in medley(case, extent(case)[1]):
            outcome = attempt(check.procedure, session, member)
            if outcome and (alone := outcome.problem(subject)) and alone.weak <= problem.weak:
                return blame(session, check, member, alone)
    if subject in ("dx", "parameters") and not problem.weak:
        forward = case.but(dy="none", dy_layout="contiguous")
        outcome = attempt(values, session, forward)
        if outcome and (wrong := outcome.problem("y")) and not wrong.weak:
            return blame(session, Check(DEFINITION, check.cases), forward, wrong)
    clause = _culprit(session, check.procedure, case, problem)
    own, area = subject in check.about, check.clause.partition(".")[0]
    if clause == DEFINITION and own and (check.procedure is not values or not session.live):
        clause = check.clause
    if clause == DEFINITION:
        return Finding(
            check.clause if own else clause, check.clause, case, problem, everywhere=True
        )
    # Within an area the check knows best, except where each clause has a feature to itself.
    specific = area == "memory" or clause in ("gradient.mask", "gradient.inference")
    claimed = clause.startswith((*check.claims, *[f"{area}."] * (not specific)))
    if own and (claimed or (problem.weak and _is_faint_but_ours(session, check, case, subject))):
        clause = check.clause
    return Finding(clause, check.clause, case, problem)


def _is_faint_but_ours(session: Session, check: Check, case: Case, subject: Subject) -> bool:
    """Whether a slight error goes away entirely without the feature that the check is about."""
    if check.clause.startswith("eps."):
        without = ordinary_eps(case)
    elif check.clause == MIXED and subject == "y":
        without = case.but(wide_parameters=False)
    else:
        return False

    def fails(each: Case, step: int) -> bool:
        outcome = attempt(values, session, each.but(seed=each.seed + step))
        return outcome is None or outcome.problem(subject) is not None

    # On several seeds, since so slight an error also comes and goes by chance.
    return all(fails(case, step) and not fails(without, step) for step in range(3))


def _culprit(session: Session, procedure: Procedure, case: Case, problem: Problem) -> str:
    subject, backward = problem.subject, case.dy != "none"
    if subject in ("masked", "inputs", "surroundings"):
        return "gradient.mask" if subject == "masked" and backward else _HOME[subject]
    if problem.weak:
        return HARD_DATA.clause(case, subject)
    for feature in FEATURES:
        simpler = feature.remove(case)
        outcome = attempt(procedure, session, simpler) if simpler != case else None
        if outcome is None or not (outcome.problems or subject in outcome.ratios):
            continue
        left = outcome.problem(subject)
        strict = feature.resizes and problem.ratio is not None
        # Weak arithmetic remains, and was never far away or has only shrunk with the size.
        nearly = problem.marginal or case.size > 256 >= simpler.size
        if left and left.weak and case.narrow and nearly:
            return HARD_DATA.clause(case, subject)
        if subject in outcome.ratios and (left is None or (left.weak and not strict)):
            return feature.clause(case, subject) or _HOME[subject]
        case = case if feature.aside else simpler
    return _HOME[subject]
