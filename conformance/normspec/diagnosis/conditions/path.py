"""Finding the code path of a fault: the sizes and features of the calls that fail.

Each term that would tell the failures so far from the passes is challenged by cases that break it
alone, and the whole is tested on fresh cases that meet it. Either may change the terms.
"""

from collections.abc import Hashable
from functools import reduce

from normspec.cases.case import Case
from normspec.diagnosis.conditions import trials
from normspec.diagnosis.conditions.challenges import Challenge
from normspec.diagnosis.conditions.examples import Examples
from normspec.diagnosis.conditions.terms import Condition, Term
from normspec.diagnosis.conditions.values import revealing
from normspec.diagnosis.experiment import Diagnosis, Experiment

_FRESH = 10
"""So many random cases in a row must leave the terms as they are."""


def path_of(experiment: Experiment, case: Case, diagnosis: Diagnosis | None = None) -> Condition:
    """The sizes and features without which a shrunk case's failure does not happen."""
    # The smallest case may have only just failed.
    for each in dict.fromkeys([case, experiment.finding.case]) if experiment.session.live else ():
        if values := revealing(experiment, experiment.session.suit(each)):
            examples = Examples(experiment, values, diagnosis)
            # Or these would follow the weight's layout.
            bias, running = map(values[0].recipe_layout, ("bias", "running_mean"))
            first = values[0].but(bias_layout=bias, running_layout=running)
            if any(examples.add(first) in examples.failing for _ in range(2)):
                return _settle(examples, compiles=experiment.session.compiles)
    return Condition()


def _settle(examples: Examples, *, compiles: bool) -> Condition:
    withstood: dict[Term, Challenge] = {}
    settled: set[Hashable] = set()
    for each in filter(None, trials.nearby(examples)):
        examples.add(each)
    # If the smallest case needs nothing unusual, it is not worth a compiler's time to go on.
    if compiles and not Condition(tuple(examples.terms)).is_narrow:
        return Condition()
    planned, results = filter(None, trials.planned(examples)), list[bool]()
    while not examples.exhausted and len(results) < _FRESH:
        terms = {*examples.terms}
        doubted = (t for t in examples.terms if t not in withstood or withstood[t].outdated)
        if term := next(doubted, None):
            if (challenge := Challenge(examples, term, settled)).stands():
                withstood[term] = challenge
        elif case := next(planned, None):
            examples.add(case)
        elif case := trials.at_random(examples):
            results += [run in examples.failing] if (run := examples.add(case)) else []
        else:
            break
        results = results if terms == {*examples.terms} else []
    challenges = filter(None, map(withstood.get, examples.terms))
    proven = {t: c.otherwise_wrong for c in challenges if not c.outdated and (t := c.proven())}
    whole = sum(results) >= _FRESH - 1 and len(proven) == len(examples.terms)
    # A limit that could not be bisected is stated widely, and may take in calls that pass.
    stepped = {term.trait for term in proven if term.test == "multiple"}
    whole &= all(term in examples.terms or term.trait in stepped for term in proven)
    # Where another output fails on the same path but for a term, one fault spoils both.
    kept = tuple(term for term, share in proven.items() if share < 0.5) or tuple(proven)
    whole &= all(term in kept or share == 1 for term, share in proven.items())
    found = Condition(kept, only=not any(map(proven.get, kept)), whole=whole)
    if whole:
        return found._replace(only=found.only and not examples.apart)
    return reduce(Condition.admitting, examples.apart, found)
