"""Crediting the cases of a search to the clauses that they bear on, and charging its failures."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.factors import FACTORS, sizes
from normspec.cases.factors.data import ACCURACY_CLAUSES, DATA
from normspec.cases.factors.structure import DEGENERACY
from normspec.cases.fixed import fixed_factors
from normspec.cases.space import Row
from normspec.checks.catalogue import CHECKS
from normspec.checks.check import Check
from normspec.diagnosis.blame import DEFINITION, HOME, Finding, blame_gravest, home
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.runner.tally import Tally

_SEARCH = Check(DEFINITION, lambda _: (), about=())
_ANY = "size.any"

_NAMED = [
    clause
    for factor in (*FACTORS, *sizes.FACTORS)
    for clause in (
        factor.clause,
        factor.running,
        factor.gradient,
        *(each.clause for each in factor.levels),
    )
]
SEARCHED = {_ANY, *HOME.values(), *_NAMED, *ACCURACY_CLAUSES} & CHECKS.keys()
"""The clauses on which a search bears."""


def bears_on(row: Row, case: Case, subject: str) -> set[str]:
    """The clauses that would be broken if this output of a case at these levels were wrong."""
    unusual = (factor for factor, at in row.items() if at or factor is DATA)
    return {_ANY, HOME[subject], *(factor.charge(case, subject) for factor in unusual)} - {""}  # type: ignore[index]


class Ledger:
    """What the search of one function has come to."""

    def __init__(self, session: Session, selected: Collection[str], known: Iterable[Finding]):
        self._session, self._selected = session, selected
        self.findings = list(known)
        self.tallies: dict[str, Tally] = defaultdict(Tally)

    def hand_over(self) -> dict[str, Tally]:
        """The tallies since the last time."""
        tallies, self.tallies = dict(self.tallies), defaultdict(Tally)
        return tallies

    def wants(self, row: Row, case: Case) -> bool:
        """Whether the case bears on a clause that was asked for."""
        if _ANY in self._selected:
            return True
        subjects: set[str] = {SUBJECTS[name] for name in (*case.outputs, *case.further_outputs)}
        subjects |= {"order"} if self._session.conventions.rounding != "any" else set()
        return any(bears_on(row, case, each).intersection(self._selected) for each in subjects)

    def credit(self, row: Row, case: Case, outcome: Outcome) -> None:
        worst: dict[str, float] = {}
        for subject, ratio in outcome.ratios.items():
            problem = outcome.problem(subject)
            valued = subject in SUBJECTS.values()
            for clause in bears_on(row, case, subject) if valued else [home(case, subject)]:
                # An error that weak arithmetic explains is no concern of any other area.
                if not problem or (problem.weak and not clause.startswith("accuracy")):
                    worst[clause] = max(ratio, worst.get(clause, 0))
        adapter = self._session.adapter
        fixed = fixed_factors(adapter.limits, case)
        for clause in worst.keys() & self._selected:
            check = CHECKS[clause]
            if check.varies not in fixed and all(getattr(adapter, need) for need in check.needs):
                self.tallies[clause].count(worst[clause])

    def decline(self, row: Row, case: Case, reason: Exception) -> None:
        """Note that the backend does not take the levels of this row."""
        subject = SUBJECTS[case.outputs[0]]
        for factor, at in row.items():
            if at and (clause := factor.charge(case, subject)) in self._selected:
                self.tallies[clause].decline(reason)

    def charge(self, case: Case, outcome: Outcome) -> list[Finding]:
        """Note each problem. Those that may be news are blamed, and their findings returned."""
        blamed = []
        for subject in dict.fromkeys(problem.subject for problem in outcome.problems):
            problem = outcome.problem(subject)
            assert problem
            known = self._known(case, problem)
            seen = Finding(known[0].clause if known else "", DEFINITION, case, problem)
            if seen.outranks(known):
                alike = (f for f in self.findings if f.problem.raised == problem.raised)
                # Taking away axes of size 1 changes too much to be tried out of turn.
                suspects = {f.factor for f in alike if not f.problem.weak} - {DEGENERACY.name}
                found = blame_gravest(self._session, _SEARCH, case, problem, suspects)
                blamed.append(found[0])
                self.findings += found
            else:
                # Diagnosis may yet find that it lies apart from the known ones.
                found = [] if problem.weak else [seen]
            for finding in found:
                self.tallies[finding.clause].findings.append(finding)
        return blamed

    def is_first(self, problem: Problem) -> bool:
        """Whether nothing at all was known to be wrong with its subject."""
        return all(finding.problem.subject != problem.subject for finding in self.findings)

    def never_gives(self, subject: str) -> bool:
        """Whether even the plainest call gives no values of it."""
        plainest = (finding.problem for finding in self.findings if finding.factor == "")
        return any(problem.subject == subject and not problem.output for problem in plainest)

    def _known(self, case: Case, problem: Problem) -> list[Finding]:
        """The findings that would account for a problem, so that it need not be blamed."""
        subject = problem.subject
        alike = [finding for finding in self.findings if finding.problem.subject == subject]
        if subject not in SUBJECTS.values():
            return alike
        clause = DATA.charge(case, subject) if problem.weak else None
        return [f for f in self.findings if f.clause == clause] or [
            f for f in alike if f.factor == ""
        ]
