"""Charging a failure to the right clause, so that one fault turns one area red.

Cases cross many factors. A failing one is stripped of them one after another, and the failure is
charged to the factor whose removal cures it.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from math import isfinite
from typing import NamedTuple

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.factor import Factor
from normspec.cases.factors import FACTORS, layouts, stages
from normspec.cases.factors.arguments import MIXED, WIDE_PARAMETERS
from normspec.cases.factors.data import DATA, EPS
from normspec.cases.fixed import fixed_factors
from normspec.cases.geometry import plain
from normspec.cases.values import members
from normspec.checks import giant
from normspec.checks.catalogue import CHECKS
from normspec.checks.check import Check
from normspec.checks.procedures import Procedure, values
from normspec.diagnosis import severity
from normspec.diagnosis.stages import FURTHER, completed, divides_by_zero
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem, Subject
from normspec.results.records import RANKS, Cell, Example, Rank
from normspec_adapters import NotApplicable, Unsupported

DEFINITION = "formula.definition"
HOME: dict[Subject, str] = {
    "y": DEFINITION,
    "running": "running.update",
    "dx": "gradient.input",
    "parameters": "gradient.parameters",
    "sum": "fused.sum",
    "statistics": "fused.statistics",
    "y_scale": "fused.scale",
    "amax": "fused.amax",
    "stages": "fused.gradient",
    "order": "fused.rounding",
    "out": "fused.buffer",
    "dtype": "formula.shape-dtype",
    "masked": "mask.output",
    "inputs": "memory.inputs-unchanged",
    "surroundings": "memory.surroundings",
    "earlier": "memory.fresh-output",
}
"""The clause of each subject, if no factor is to blame."""
STEP = 8
"""An error so many times another is of another order, and may have another cause."""
_LARGE = 2**14


class Finding(NamedTuple):
    """A failing case, and the clause that it is charged to."""

    clause: str
    check: str
    """The clause whose procedure shows the failure."""
    case: Case
    problem: Problem
    factor: str | None = None
    """The name of the factor to blame; "" if none is, and None if that was not looked into."""

    @property
    def cell(self) -> Cell:
        return Cell(self.clause, self.case.op, self.case.dtype)

    @property
    def everywhere(self) -> bool:
        """Whether y is wrong even in the simplest case."""
        return self.factor == "" and self.problem.subject == "y"

    @property
    def rank(self) -> Rank:
        return severity.rank(self.case, self.problem)

    @property
    def gravity(self) -> tuple[int, float]:
        """Larger for a worse one."""
        return -RANKS.index(self.rank), self.problem.error

    @property
    def example(self) -> Example:
        error = self.problem.error
        rounded = float(f"{error:.3g}") if isfinite(error) else None
        return Example(self.check, self.case, self.problem.message, rounded)

    def outranks(self, others: Iterable["Finding"]) -> bool:
        return all(self.gravity[0] > other.gravity[0] for other in others)


def home(case: Case, subject: Subject) -> str:
    """The clause of one subject of a case, if no factor is to blame."""
    return "gradient.mask" if subject == "masked" and case.backward else HOME[subject]


def attempt(procedure: Procedure, session: Session, case: Case) -> Outcome | None:
    """Try a case of our own making, which the backend is free to decline."""
    try:
        return procedure(session, case)
    except (Unsupported, NotApplicable):
        return None


def forward_raises(session: Session, case: Case) -> bool:
    """Whether a backward is never reached, since the forward whose outputs it takes has raised."""
    outcome = (
        attempt(values, session, _forward_of(case)) if completed(session, case).saved else None
    )
    return outcome is not None and any(problem.raised for problem in outcome.problems)


def _forward_of(case: Case) -> Case:
    return case.but(dy="none", dy_layout="contiguous", dy_zeros=False, dsum="none", saved=())


def blame_gravest(
    session: Session, check: Check, case: Case, problem: Problem, suspects: Collection[object] = ()
) -> list[Finding]:
    """The finding that `blame` makes, and a worse one for the same clause if there is any."""
    finding = blame(session, check, case, problem, suspects)
    # Stripping can take most of the error away, and hard values can hide that easy ones fail too.
    worst = finding._replace(check=check.clause, case=case, problem=problem)
    if worst.rank == "fragile" and (usual := severity.realistic_values(case)) != case:
        outcome = attempt(check.procedure, session, usual)
        if outcome and (found := outcome.problem(problem.subject)) and not found.raised:
            worst = max(worst, worst._replace(case=usual, problem=found), key=lambda f: f.gravity)
    far_worse = worst.rank == finding.rank and worst.problem.error > STEP * finding.problem.error
    is_same = problem.subject == finding.problem.subject
    both = [finding, worst] if is_same and (far_worse or worst.outranks([finding])) else [finding]
    is_slight = check.procedure is values and all(f.rank == "imprecise" for f in (finding, worst))
    return both + _magnified(session, check, finding) if is_slight else both


def _magnified(session: Session, check: Check, slight: Finding) -> list[Finding]:
    """The same call, if it is far out on other values that real models have."""
    for case in severity.magnifying(slight.case):
        outcome = attempt(values, session, case)
        problem = outcome.problem(slight.problem.subject) if outcome else None
        if problem and severity.rank(case, problem) == "wrong":
            return blame_gravest(session, check, case, problem)
    return []


def blame(
    session: Session, check: Check, case: Case, problem: Problem, suspects: Collection[object] = ()
) -> Finding:
    """Find the clause that a problem in one of `check`'s cases belongs to.

    `suspects` names factors that are known to be at fault, which are taken away first.
    """
    subject = problem.subject
    if problem.fatal:
        return Finding(check.clause, check.clause, case, problem)
    if check.procedure is giant.tiled:
        return _blame_giant(session, case, problem)
    is_lost = subject == "y" and problem.ratio is None and completed(session, case).quantised
    if is_lost and divides_by_zero(attempt(check.procedure, session, case)):
        # Whatever has made a block all zeros is not to blame.
        return Finding(HOME["y_scale"], check.clause, case, problem, stages.OUT_DTYPE.name)
    # A small case, or one distribution alone, says more about the cause and is cheaper to vary.
    small = [plain(case)] if case.size > _LARGE and not problem.weak else []
    splits = case.data == "assorted" and (case.size <= _LARGE or not problem.weak)
    for part in (*small, *(dict.fromkeys(members(case)) if splits else ())):
        outcome = attempt(check.procedure, session, part)
        found = outcome.problem(subject) if outcome else None
        if found and found.weak <= problem.weak and found.raised == problem.raised:
            return blame(session, check, part, found, suspects)
    if problem.marginal and case.data in ("assorted", "sparse"):
        # One term among many is a slight error, but a gross one among two.
        outcome = attempt(check.procedure, session, uneven := case.but(data="uneven", offset=0.0))
        if outcome and (found := outcome.problem(subject)) and not found.marginal:
            return blame(session, check, uneven, found, suspects)
    of_gradient = subject in ("dx", "parameters", "stages") and not problem.weak
    if of_gradient or (subject == "y" and case.backward):
        outcome = attempt(values, session, forward := _forward_of(case))
        # A backward is no better than what it is given of the forward.
        for each in ("y", *(SUBJECTS[name] for name in completed(session, case).saved)):
            if outcome and (wrong := outcome.problem(each)) and wrong.weak <= problem.weak:
                return blame(session, CHECKS[DEFINITION], forward, wrong, suspects)
    stripped = _culprit(session, check, case, problem, suspects)
    if subject not in check.about:
        # If no factor is to blame, a case that Hypothesis has shrunk shows it as well as any.
        is_shrunk = stripped.factor == "" and case.size < plain(case).size
        return stripped._replace(case=case, problem=problem) if is_shrunk else stripped
    clause, factor, finding = (
        stripped.clause,
        stripped.factor,
        stripped._replace(case=case, problem=problem),
    )
    if clause == DEFINITION and not factor and (check.procedure is not values or not session.live):
        finding = finding._replace(factor=None)
    # Within an area the check knows best, except where each clause has a factor to itself.
    area = check.clause.partition(".")[0]
    specific = area in ("memory", "fused") or clause in ("gradient.mask", "gradient.inference")
    claimed = clause.startswith((DEFINITION, *check.claims, *[f"{area}."] * (not specific)))
    if _is_insisted_on(session, check, stripped):
        claimed |= factor == "" or (factor == DATA.name and _is_there_in_float32(session, finding))
    if claimed or (problem.weak and _is_faint_but_ours(session, check, case, subject)):
        return finding._replace(clause=check.clause)
    return finding


def _blame_giant(session: Session, case: Case, problem: Problem) -> Finding:
    """Its size is to blame, unless the error is slight, or one tile is as wrong."""
    outcome = attempt(values, session, tile := giant.tile_of(case))
    found = outcome.problem(problem.subject) if outcome else None
    if found and found.weak <= problem.weak and found.raised == problem.raised:
        return blame(session, CHECKS[DEFINITION], tile, found)
    clause = DATA.charge(case, problem.subject) if problem.weak else giant.CLAUSE
    return Finding(clause or giant.CLAUSE, giant.CLAUSE, case, problem)


def _is_insisted_on(session: Session, check: Check, stripped: Finding) -> bool:
    """Whether the stage that a check is about could not be taken away, and so may be at fault."""
    run = completed(session, stripped.case)
    left = {*run.keywords, "saved" * bool(run.saved)}
    return any(
        factor.needs & left and factor.charge(run, stripped.problem.subject) == check.clause
        for factor in stages.FACTORS
    )


def _is_there_in_float32(session: Session, finding: Finding) -> bool:
    """Whether an error that weak arithmetic could explain is there in float32 on easy data."""
    wide = DATA.removed(finding.case).but(dtype="float32", wide_parameters=False)
    outcome = attempt(values, session, wide)
    found = outcome.problem(finding.problem.subject) if outcome else None
    return bool(found and found.output)


def _is_faint_but_ours(session: Session, check: Check, case: Case, subject: Subject) -> bool:
    """Whether a slight error goes away entirely without the factor that the check is about."""
    if check.clause.startswith("eps."):
        return _cures(EPS, session, case, subject)
    is_mixed = check.clause == MIXED and subject == "y"
    return is_mixed and _cures(WIDE_PARAMETERS, session, case, subject)


def _cures(factor: Factor, session: Session, case: Case, subject: Subject) -> bool:
    """Whether a slight error goes away entirely without a factor."""
    if (without := factor.removed(case)) == case:
        return False

    def fails(each: Case, step: int) -> bool:
        outcome = attempt(values, session, each.but(seed=each.seed + step))
        return outcome is None or outcome.problem(subject) is not None

    # On several seeds, since so slight an error also comes and goes by chance.
    return all(fails(case, step) and not fails(without, step) for step in range(3))


def _culprit(
    session: Session, check: Check, case: Case, problem: Problem, suspects: Collection[object]
) -> Finding:
    """Strip the case until it is cured. The finding has the last case that still failed."""
    subject, shown = problem.subject, problem

    def charged(factor: Factor) -> Finding:
        # A layout that is misread is the same fault, whichever output shows it.
        is_layout = factor in (*layouts.FACTORS, *layouts.OF_STAGES) and subject in FURTHER
        shown_in = SUBJECTS[case.outputs[0]] if is_layout else subject
        clause = _concerning(factor.charge(case, shown_in) or HOME[subject], case)
        if clause.startswith("size.wid") and "width" in fixed_factors(session.limits, case):
            clause = "size.many-groups"  # Nothing else about the size has changed.
        return Finding(clause, check.clause, case, shown, factor.name)

    if subject not in SUBJECTS.values() and subject != "dtype":
        return Finding(home(case, subject), check.clause, case, problem)
    if problem.weak:
        return charged(next((f for f in stages.FACTORS if _cures(f, session, case, subject)), DATA))
    first = [replace(factor, aside=True) for factor in FACTORS if factor.name in suspects]
    for factor in (*first, *FACTORS):
        simpler = factor.removed(case)
        outcome = attempt(check.procedure, session, simpler) if simpler != case else None
        if outcome is None or not (outcome.problems or subject in outcome.ratios):
            continue
        left = outcome.problem(subject)
        if left and left.raised != problem.raised:  # another fault
            if problem.raised:
                return charged(factor)
            continue
        if left and left.raised and forward_raises(session, simpler):
            continue
        strict = factor.resizes and problem.ratio is not None
        # Weak arithmetic remains, and was never far away or has only shrunk with the size.
        nearly = problem.marginal or case.size > 256 >= simpler.size
        if left and left.weak and case.narrow and nearly:
            return charged(DATA)
        if subject in outcome.ratios and (left is None or (left.weak and not strict)):
            return charged(factor)
        if left and not factor.aside:
            # An argument that the backend insists on is still there, and its factors apply.
            case, shown = simpler.but(borrows=outcome.call.case.borrows), left
    return Finding(_concerning(HOME[subject], case), check.clause, case, shown, "")


def _concerning(clause: str, case: Case) -> str:
    """The clauses of running statistics speak of BatchNorm. InstanceNorm has one for them all."""
    return clause if CHECKS[clause].concerns(case.op) else "fused.running"
