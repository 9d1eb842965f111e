"""Crediting the cases of a search to the clauses that they bear on, and charging its failures."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.factors import FACTORS, sizes
from normspec.cases.factors.data import ACCURACY_CLAUSES, DATA
from normspec.cases.factors.structure import DEGENERACY
from normspec.cases.space import Row
from normspec.checks.catalogue import CHECKS
from normspec.checks.check import Check
from normspec.diagnosis.blame import DEFINITION, HOME, Finding, blame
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
        subjects = {SUBJECTS[name] for name in case.outputs}
        return any(bears_on(row, case, each).intersection(self._selected) for each in subjects)

    def credit(self, row: Row, case: Case, outcome: Outcome) -> None:
        worst: dict[str, float] = {}
        for subject, ratio in outcome.ratios.items():
            problem = outcome.problem(subject)
            valued = subject in SUBJECTS.values()
            for clause in bears_on(row, case, subject) if valued else [HOME[subject]]:
                # An error that weak arithmetic explains is no concern of any other area.
                if not problem or (problem.weak and not clause.startswith("accuracy")):
                    worst[clause] = max(ratio, worst.get(clause, 0))
        for clause in worst.keys() & self._selected:
            if all(getattr(self._session.adapter, need) for need in CHECKS[clause].needs):
                self.tallies[clause].count(worst[clause])

    def decline(self, row: Row, case: Case, reason: Exception) -> None:
        """Note that the backend does not take the levels of this row."""
        subject = SUBJECTS[case.outputs[0]]
        for factor, at in row.items():
            if at and (clause := factor.charge(case, subject)) in self._selected:
                self.tallies[clause].decline(reason)

    def charge(self, case: Case, outcome: Outcome) -> list[Finding]:
        """Blame each problem that may be news, and return what they were put down to."""
        found = []
        for subject in dict.fromkeys(problem.subject for problem in outcome.problems):
            problem = outcome.problem(subject)
            if problem and not self._is_known(case, problem):
                alike = (f for f in self.findings if f.problem.raised == problem.raised)
                # Taking away axes of size 1 changes too much to be tried out of turn.
                suspects = {f.factor for f in alike if not f.problem.weak} - {DEGENERACY.name}
                found.append(finding := blame(self._session, _SEARCH, case, problem, suspects))
                if all(earlier.clause != finding.clause for earlier in self.findings):
                    self.tallies[finding.clause].findings.append(finding)
                self.findings.append(finding)
        return found

    def is_first(self, problem: Problem) -> bool:
        """Whether nothing at all was known to be wrong with its subject."""
        return all(finding.problem.subject != problem.subject for finding in self.findings)

    def fails_everywhere(self, subject: str) -> bool:
        return any(f.factor == "" and f.problem.subject == subject for f in self.findings)

    def _is_known(self, case: Case, problem: Problem) -> bool:
        if problem.subject not in SUBJECTS.values():
            return not self.is_first(problem)
        clause = DATA.charge(case, problem.subject)
        weak_too = problem.weak and any(finding.clause == clause for finding in self.findings)
        return weak_too or self.fails_everywhere(problem.subject)
