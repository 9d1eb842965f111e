"""Variations of a failing case that still fail, and are large and plain enough to show how."""

from collections.abc import Iterable
from itertools import islice
from math import inf
from typing import NamedTuple

from normspec.cases.case import Case
from normspec.cases.geometry import extent, groups_of, with_view
from normspec.diagnosis.experiment import Experiment, reseeded
from normspec.diagnosis.matching import with_given
from normspec.diagnosis.patterns.sample import CLEAR
from normspec.oracle.outcome import SUBJECTS

_SHORT, _SMALL, _LARGEST = 6, 2**16, 2**22
_ORDINARY = 64
"""The largest scale of x whose errors are described."""


class Probe(NamedTuple):
    """A case, an output that is wrong in it, and by how many times its bound."""

    ratio: float
    output: str
    case: Case


def clearest(experiment: Experiment, case: Case) -> Probe | None:
    """The variation to describe: the plainest that is clearly wrong, or else the most wrong."""
    # What becomes of a NaN, or of a later call, is a cause of another sort.
    if case.steps or case.data == "non-finite" or not 0 < case.size <= _LARGEST:
        return None
    # Nor does what overflow leaves behind tell where a fault lies.
    if case.scale > _ORDINARY:
        return None
    found: list[Probe] = []
    for start in dict.fromkeys(_starts(case, experiment.finding.case)):
        found += _wrong(experiment, start)
        if any(each.ratio >= CLEAR for each in found):
            break
    # The first output that is clearly wrong, so that the text does not change with the seed.
    best = max(found, key=lambda each: min(each.ratio, CLEAR), default=None)
    return best and _filled_out(experiment, best)


def fresh(experiment: Experiment, base: Probe) -> list[Case]:
    """Other values and other lengths at which the same output is about as wrong."""
    case = base.case

    def failing(cases: Iterable[Case], most: int) -> list[Case]:
        return list(islice((c for c in cases if c != case and _fails(experiment, c, base)), most))

    if not experiment.session.live:
        return failing(experiment.session.neighbours(case), 5)
    again = failing(reseeded(case, 10 if case.size <= _SMALL else 4), 2)
    if len(again) < 2:
        return []
    view = groups_of(case).shape
    axes = sorted((a for a in range(len(view)) if view[a] > 1), key=lambda a: -view[a])
    others = [_grown(case, [axis]) for axis in axes[:3]]
    others += [_resized(case, {a: view[a] + 1 + (view[a] % 4 == 3)}) for a in axes[:2]]
    others = [each for each in others if each.size <= 4 * _SMALL + case.size // 2]
    return again + failing(others[: 1 if experiment.session.compiles else None], 5)


def _wrong(experiment: Experiment, case: Case) -> list[Probe]:
    outcome = experiment.outcome(case)
    return [
        Probe(problem.ratio or inf, problem.output, case)
        for problem in (outcome.problems if outcome else ())
        if problem.subject == experiment.subject == SUBJECTS.get(problem.output)
    ]


def _fails(experiment: Experiment, case: Case, like: Probe) -> bool:
    least = CLEAR if like.ratio >= 2 * CLEAR else 1
    return any(p.output == like.output and p.ratio >= least for p in _wrong(experiment, case))


def _starts(case: Case, original: Case) -> list[Case]:
    """Data on which every element counts come first, and those on which a few do come last."""
    varied = with_given(case, "random", "running").but(repeats=False)
    # An exact residual is nearly a multiple of x, and a fault in it then looks like a factor.
    varied = varied if case.residual == "none" else varied.but(residual="random")
    dense = varied.but(data="normal", offset=0.0, dy="random" if case.backward else "none")
    unmasked = dense.but(mask="none" if case.mask == "none" else "all")
    sparse = [unmasked.but(dy=dy) for dy in ("spread", "sparse") if case.backward]
    sparse += [unmasked.but(data=data) for data in ("sparse", "peaks")]
    usable = 0 < original.size <= _SMALL and not original.steps and original.data != "non-finite"
    return [unmasked, dense, varied, case, *sparse, *[original] * usable]


def _filled_out(experiment: Experiment, probe: Probe) -> Probe:
    """The probe with as many of its short axes lengthened as its failure allows."""
    case, groups = probe.case, groups_of(probe.case)
    # A group of one value is another matter from a longer one.
    fixed = groups.axes if extent(case)[1] == 1 else ()
    short = [a for a, size in enumerate(groups.shape) if size < _SHORT and a not in fixed]
    for axes in [short, *([axis] for axis in short if not experiment.session.compiles)]:
        larger = _grown(case, axes)
        if larger.size <= _SMALL and _fails(experiment, larger, probe):
            case = larger
            if axes is short:
                break
    return probe._replace(case=case)


def _grown(case: Case, axes: list[int]) -> Case:
    """Each size keeps the powers of two that divide it, and gets a long tail for all the others."""
    view = groups_of(case).shape
    return _resized(case, {a: (2 << view[a].bit_length()) - (view[a] & -view[a]) for a in axes})


def _resized(case: Case, sizes: dict[int, int]) -> Case:
    return with_view(case, tuple(sizes.get(*each) for each in enumerate(groups_of(case).shape)))
