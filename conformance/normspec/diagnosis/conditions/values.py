"""Conditions on the values of a call, and values on which a fault shows."""

from collections.abc import Iterator
from math import inf

from normspec.cases.case import USUAL, Case
from normspec.cases.factors.arguments import DIFFERENTIATED, PARAMETER_VALUES
from normspec.cases.peaks import AT_ENDS
from normspec.cases.values import members
from normspec.diagnosis.conditions.features import OF_VALUES, Feature
from normspec.diagnosis.conditions.terms import Term
from normspec.diagnosis.experiment import Experiment
from normspec.diagnosis.stages import OF_MAXIMA

_FIELDS: tuple[str, ...] = (
    "data",
    "scale",
    "offset",
    "eps",
    "dy",
    "momentum",
    "padding",
    "steps",
    "peak",
)
_FIELDS += ("x_zeros", "dy_zeros")
_PLAIN = 1000
"""An error over bound beyond which one kind of value is as good as another."""


def with_values(case: Case, like: Case) -> Case:
    """One case's sizes and features, with the kinds of value of another."""
    case = case.but(**{name: getattr(like, name) for name in _FIELDS})
    assert PARAMETER_VALUES.read
    return PARAMETER_VALUES.at(case, PARAMETER_VALUES.read(like))


def revealing(experiment: Experiment, case: Case) -> list[Case]:
    """The case with each of a few kinds of value on which it fails, those that hide least first."""
    case = case.but(repeats=True)
    random = PARAMETER_VALUES.at(case, "random")
    usual = random.but(scale=USUAL.scale, offset=0.0)
    kinds = [
        usual.but(data="normal", dy="aligned" if case.backward else "none"),
        usual.but(data="sparse", dy="sparse" if case.backward else "none"),
        usual.but(data="spiky"),
        random,
        usual.but(data="normal", scale=case.eps**0.5 or USUAL.scale),
    ]
    if experiment.subject in OF_MAXIMA:  # On other values, it is luck which element counts.
        kinds[:0] = (kinds[0].but(peak=peak) for peak in (*AT_ENDS, "each"))
    distinct = {(each.data, each.dy, each.scale, each.peak): each for each in kinds}.values()
    failing = [each for each in distinct if _mostly_fails(experiment, each)]

    def strength(each: Case) -> float:
        problem = experiment.problem(each)
        return min(problem.ratio or inf, _PLAIN) if problem else 0

    # The fault may need its own parameters.
    own = [case] if not failing and _mostly_fails(experiment, case) else []
    return sorted(failing, key=strength, reverse=True)[:3] or own


def _mostly_fails(experiment: Experiment, case: Case) -> bool:
    """On fresh data. If not, passing without some feature might be luck."""
    misses = (step for step in range(1, 5) if not experiment.fails(case.but(seed=case.seed + step)))
    return next(misses, None) is None or next(misses, None) is None


def on_values(experiment: Experiment, case: Case) -> tuple[Term, ...]:
    """What is special about the case's values, and without which it passes."""
    needed = [
        _having(kind, words)
        for kind, words, without in _special(case)
        if without != case and experiment.all_pass([without])
        # No other output is the same in a forward as in a backward.
        if kind != DIFFERENTIATED.cause or experiment.finding.problem.output == "y"
    ]
    return tuple(needed) if needed and experiment.fails_anew(case) else ()


def _having(kind: str, words: str) -> Term:
    def read(case: Case) -> bool:
        return any(kind == its for each in members(case) for its, *_ in _special(each))

    return Term(
        Feature(read, lambda case, _: case, (), lambda has: (kind, words * all(has))),
        "among",
        frozenset([True]),
    )


def _special(case: Case) -> Iterator[tuple[str, str, Case]]:
    """A slug, words, and the nearest case of which they are not true."""
    if case.eps == 0:
        yield "zero-eps", "ε is 0", case.but(eps=1e-12)
    for factor in (each for each in (*OF_VALUES, DIFFERENTIATED) if each.applies(case)):
        level = factor.level(case)
        if callable(level.instead):
            yield level.cause, level.words, level.instead(case)
        elif level.cause:
            simpler = factor.at(case, level.instead) if level.instead else factor.removed(case)
            yield level.cause, level.words, simpler
        elif factor.cause and factor.removed(case) != case:
            yield factor.cause, factor.words, factor.removed(case)
