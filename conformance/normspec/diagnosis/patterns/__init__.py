"""Describing an error that no known formula predicts: which elements are wrong, and how.

Each of several failing calls lists the patterns that it shows. Only one that they all show is told.
"""

import numpy as np

from normspec.cases.case import Case
from normspec.cases.matrix import Matrix
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.patterns.elements import alone, located, out_of_range
from normspec.diagnosis.patterns.fits import fitted
from normspec.diagnosis.patterns.miscounts import OF_STATISTICS, miscounted
from normspec.diagnosis.patterns.probes import clearest, fresh
from normspec.diagnosis.patterns.sample import Pattern, Sample
from normspec.oracle.outcome import SUBJECTS
from normspec.results.records import Cause


def described(experiment: Experiment, case: Case) -> Diagnosis | None:
    """The most telling pattern that a shrunk case's error keeps on fresh data."""
    experiment = experiment.by_value()
    base = clearest(experiment, case)
    if base is None or len(cases := [base.case, *fresh(experiment, base)]) < 3:
        return None
    shown = [_shown(experiment, each, base.output) for each in cases]
    alike = [shown[at] for at, each in enumerate(cases) if each.shape == base.case.shape]
    for pattern in shown[0]:
        placed = pattern.kind.startswith("miscounted") and pattern.detail and pattern.part.start
        if placed and not _varies(pattern, cases):
            continue  # At one length, the last term may as well be the first of a block.
        # Within one shape, even the details must agree.
        if all(pattern in each for each in alike) and all(_has(each, pattern) for each in shown):
            settled = _settled(pattern, shown)
            # Details that no second call bears out may have been found by chance.
            if len(alike) > 2 or settled.detail or not pattern.kind.startswith("miscounted"):
                return _diagnosis(settled, base.output)
    return None


def _shown(experiment: Experiment, case: Case, output: str) -> list[Pattern]:
    """The patterns of one output of one call, the most telling first."""
    outcome, session, main = experiment.outcome(case), experiment.session, case.outputs[0]
    if outcome is None or output not in outcome.outputs:
        return []
    with np.errstate(all="ignore"):
        sample = Sample(outcome, output, session.conventions)
        patterns = [*located(sample, filled=True)]
        if output != main and main in outcome.outputs and outcome.problem(SUBJECTS[main]):
            # Wrong statistics spoil every output, and are easiest to make out in y or dx.
            patterns[:0] = (p for p in _shown(experiment, case, main) if p.kind in OF_STATISTICS)
        patterns += miscounted(sample)
        # A factor of 0 points to no statistic.
        blank = (~sample.got.any(1) & (sample.ratios > 1).any(1)).any()
        fits = () if blank else fitted(sample)
        return [
            *patterns,
            *located(sample, filled=False),
            *fits,
            *out_of_range(sample),
            *alone(sample),
        ]


def _varies(pattern: Pattern, cases: list[Case]) -> bool:
    """Whether the sum that a pattern is about has very different lengths in these cases."""
    by_parameter = pattern.kind == "miscounted-terms"
    lengths = [Matrix(case, by_parameter=by_parameter).shape[1] for case in cases]
    return max(lengths) >= 1.5 * min(lengths)


def _has(patterns: list[Pattern], pattern: Pattern) -> bool:
    return any(each.text == pattern.text for each in patterns)


def _settled(pattern: Pattern, shown: list[list[Pattern]]) -> Pattern:
    """The pattern, with its detail if the calls leave exactly one."""
    details = set.intersection(
        *({p.detail for p in each if p.text == pattern.text and p.detail} for each in shown)
    )
    return pattern._replace(detail=details.pop() if len(details) == 1 else "")


def _diagnosis(pattern: Pattern, output: str) -> Diagnosis:
    def explains(other: Experiment, case: Case) -> bool:
        other = other.by_value()
        found = clearest(other, case)
        if found is None or (pattern.kind == "one-output" and found.output != output):
            return False
        shown = _shown(other, found.case, found.output)
        return any(p.text == pattern.text and pattern.detail in ("", p.detail) for p in shown)

    return Diagnosis(Cause(pattern.kind, (pattern.detail or pattern.text).format(output)), explains)
