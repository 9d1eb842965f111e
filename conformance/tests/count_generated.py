"""Count how many generated kernels a run catches, quickly enough to take thousands.

Until something fails, a run makes the same calls whatever the kernel. So those are noted once, on
the right kernel, and each faulty one gets only the ones that take its path. Hypothesis's own
searches and the checks that relate two calls are left out, so a whole run can only catch more.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, product
from unittest.mock import patch

import numpy as np

import normspec
from normspec.backend.session import Session
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import attempt
from normspec.runner.pinned import pinned_cases
from normspec_adapters.operators import OPS
from normspec_adapters.targets import load_target
from shortcuts import undiagnosed
from zoo.call import GROUP
from zoo.generated import FUNCTIONS, draw
from zoo.generated.judge import Reference
from zoo.generated.paths import SUBJECTS
from zoo.kernel import public


class Calls:
    """The cases of a run on one operator, and what a dispatcher can tell of each."""

    def __init__(self, operator, **options):
        self.cases, self._seen, self._case = [], [], None
        self._subjects = SUBJECTS.keys() - {"channels a group" * (operator != GROUP)}
        right = {name: public(name, self._serve) for name in (operator, f"{operator}_backward")}
        with patch("normspec.runner.search.values", self._note), undiagnosed():
            report = normspec.check(right, ops=operator, **options)
        assert report.passed, report
        session = Session(load_target(right))
        for result in report.results:
            if result.level == "MUST" and CHECKS[result.clause].procedure is values:
                for case in pinned_cases(result.cell, report.settings, compiles=False):
                    attempt(self._note, session, case)
        self._seen = {n: np.array([each[n] for each in self._seen]) for n in self._subjects}

    def catch(self, kernel):
        conditions = (*kernel.fault.needs, *kernel.path)
        on_path = np.all([each.admits(self._seen[each.subject]) for each in conditions], axis=0)
        cases = dict.fromkeys(self.cases[at] for at in np.flatnonzero(on_path))
        session = Session(load_target(kernel.functions()))
        outcomes = (attempt(values, session, c) for c in cases if c.function == kernel.function)
        return any(outcome and outcome.problems for outcome in outcomes)

    def _note(self, session, case):
        self._case = case
        try:
            return values(session, case)
        finally:
            self._case = None

    def _serve(self, call):
        if self._case:
            self.cases.append(self._case)
            self._seen.append({name: SUBJECTS[name](call) for name in self._subjects})
        return Reference(call)


def count(seeds, number, profile, operator):
    """The words for each of an operator's kernels, and whether it is caught."""
    calls = Calls(operator, profile=profile)
    own = (i for i in range(number) if FUNCTIONS[i % len(FUNCTIONS)].startswith(operator))
    kernels = ((f"{seed}/{index}", draw(seed, index)) for seed, index in product(seeds, own))
    return [(f"{name} {kernel}", calls.catch(kernel)) for name, kernel in kernels]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[0], help="of the kernels")
    parser.add_argument("--number", type=int, default=100, help="kernels for each seed")
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--jobs", type=int, help="worker processes; default one a core")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        each = partial(count, arguments.seed, arguments.number, arguments.profile)
        kernels = dict(chain.from_iterable(pool.map(each, OPS)))
    print("Missed:", *(words for words, caught in kernels.items() if not caught), sep="\n  ")
    caught = sum(kernels.values())
    print(f"Caught: {caught} of {len(kernels)} ({caught / len(kernels):.1%})")


if __name__ == "__main__":
    main()
