"""Finding the code path of a fault: the sizes and features of the calls that fail.

Each term that would tell the failures so far from the passes is challenged by cases that break it
alone, and the whole is tested on fresh cases that meet it. Either may change the terms.
"""

from collections.abc import Hashable, Iterator
from functools import partial

from normspec.cases.case import Case
from normspec.diagnosis.conditions import variations
from normspec.diagnosis.conditions.challenges import Challenge
from normspec.diagnosis.conditions.examples import Examples
from normspec.diagnosis.conditions.features import Feature
from normspec.diagnosis.conditions.sizes import Size, free_dimensions
from normspec.diagnosis.conditions.terms import Condition, Term
from normspec.diagnosis.conditions.values import revealing
from normspec.diagnosis.experiment import Experiment

_FRESH = 10
"""So many random cases in a row must leave the terms as they are."""
_FAR = 2**20


def path_of(experiment: Experiment, case: Case) -> Condition:
    """The sizes and features without which a shrunk case's failure does not happen."""
    # The smallest case may have only just failed.
    for each in dict.fromkeys([case, experiment.finding.case]) if experiment.session.live else ():
        if values := revealing(experiment, experiment.session.suit(each)):
            examples = Examples(experiment, values)
            # Or these would follow the weight's layout.
            bias, running = map(values[0].recipe_layout, ("bias", "running_mean"))
            first = values[0].but(bias_layout=bias, running_layout=running)
            if any(examples.add(first) in examples.failing for _ in range(2)):
                return _settle(examples, first)
    return Condition()


def _settle(examples: Examples, first: Case) -> Condition:
    proven: dict[Term, Term | None] = {}
    settled: set[Hashable] = set()
    for case in filter(None, _neighbours(examples, first)):
        examples.add(case)
    planned, results = filter(None, _planned(examples)), list[bool]()
    while not examples.exhausted and len(results) < _FRESH:
        terms = {*examples.terms}
        if term := next((term for term in examples.terms if term not in proven), None):
            if (challenge := Challenge(examples, term, settled)).stands():
                proven[term] = challenge.proven()
        elif case := next(planned, None):
            examples.add(case)
        elif case := examples.propose(partial(_at_random, examples)):
            results += [run in examples.failing] if (run := examples.add(case)) else []
        else:
            break
        results = results if terms == {*examples.terms} else []
    found = tuple(filter(None, map(proven.get, examples.terms)))
    whole = sum(results) >= _FRESH - 1 and len(found) == len(examples.terms)
    return Condition(found, only=examples.only) if examples.only or whole else Condition()


def _neighbours(examples: Examples, first: Case) -> Iterator[Case | None]:
    """The smallest case with room to show a fault, then without each thing that is left in it."""
    yield examples.propose(lambda c, _: variations.with_other_sizes(c, examples.random, 256))
    for part in free_dimensions(first.op):
        yield examples.propose(
            lambda case, _, part=part: variations.scaled(case, part, 4), smallest=True
        )  # type: ignore[misc]
    for size in (size for size in examples.sizes if len(size.parts) == 1):
        value = size.read(first) - 1 if size.read(first) else 3
        vary = partial(
            lambda size, value, case, _: variations.with_size(case, size, value, examples.random),
            size,
            value,
        )
        yield examples.propose(vary, smallest=True) if value > 1 else None
    for feature in examples.features:
        usual = partial(lambda feature, case, _: feature.put(case, feature.values[0]), feature)
        yield examples.propose(usual, smallest=True)


def _planned(examples: Examples) -> Iterator[Case | None]:
    """Cases that meet the terms: each feature changed, and each size odd, round and far larger."""
    random = examples.random

    def changed(feature: Feature, case: Case, attempt: int) -> Case:
        case = variations.with_other_sizes(case, random, 2**10) if attempt >= 20 else case
        return variations.with_other_features(case, [feature], random, 1)

    def is_new(feature: Feature, case: Case) -> bool:
        return all(examples.read(feature, each) != feature.read(case) for each in examples.failing)

    def resized(size: Size, kind: str, case: Case, attempt: int) -> Case:
        value = size.read(case)
        if kind == "low":  # A larger dimension beside it may make up for that.
            value = min(map(size.read, examples.failing)) // 2 or 1
            case = variations.scaled(case, random.choice(free_dimensions(case.op)), attempt // 4)
        elif kind == "far":  # The remainders stay, in case they matter.
            value += (min(_FAR * value // max(case.size, 1), 2**17) >> attempt // 8) // 256 * 256
        else:
            step = 2 ** max(8 - attempt // 4, 1) if kind == "round" else 2
            value = -(-value // step) * step + (kind == "odd")
        return variations.with_size(case, size, value, random)

    for feature in examples.features:
        yield examples.propose(
            partial(changed, feature), wanted=partial(is_new, feature), smallest=True
        )
    for size in examples.sizes:
        for kind in ("odd", "round", *["low", "far"] * (len(size.parts) == 1)):
            yield examples.propose(partial(resized, size, kind), smallest=True)


def _at_random(examples: Examples, case: Case, _: int) -> Case:
    largest = max(2**15, 3 * min(each.size for each in examples.failing))
    case = variations.with_other_sizes(case, examples.random, largest)
    return variations.with_other_features(case, examples.features, examples.random, 0.35)
