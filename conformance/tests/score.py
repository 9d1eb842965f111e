"""Score the suite on the zoo: which clauses catch which fault, and whether an honest kernel fails.

python conformance/tests/score.py [--profile NAME] [--seed N ...] [--matrix] [NAME ...]
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from unittest.mock import patch

import normspec
from normspec.spec import clauses
from zoo import FAULTY, FAULTY_FUSED, HONEST, HONEST_FUSED
from zoo.causes import TRUE_CAUSES

ALL_FAULTY, ALL_HONEST = FAULTY | FAULTY_FUSED, HONEST | HONEST_FUSED


@dataclass
class Score:
    name: str
    seed: int
    failed: set
    """The MUST clauses that failed."""
    causes: set
    """The kinds of cause that were named for them."""

    @property
    def areas(self):
        return {clause.partition(".")[0] for clause in self.failed}

    @property
    def false_causes(self):
        return self.causes - TRUE_CAUSES.get(self.name, set())


def one_dtype(kernel):
    """A dtype in which the kernel's fault exists."""
    return min(kernel.dtypes, key=["float32", "bfloat16", "float16", "float64"].index)


def run(kernel, **options):
    return normspec.check(kernel.functions, conventions=kernel.conventions, **options)


def score(name, seed=0, *, pinned=True, **options):
    with nullcontext() if pinned else patch("normspec.runner.worker.pinned_cases", return_value=[]):
        report = run((ALL_FAULTY | ALL_HONEST)[name], seed=seed, **options)
    cells = {result.cell for result in report.blocking()}
    causes = {f.cause.kind for f in report.failures if f.cause and cells.intersection(f.cells)}
    return Score(name, seed, {cell.clause for cell in cells}, causes)


def print_matrix(scores):
    """A row for each fault and a column for each clause: X where it fails."""
    columns = [clause.id for clause in clauses().values() if clause.level == "MUST"]
    height, width = max(map(len, columns)), max(len(each.name) for each in scores)
    for letters in zip(*(clause.rjust(height) for clause in columns), strict=True):
        print(" " * width, *letters)
    for each in scores:
        print(each.name.ljust(width), *("X" if c in each.failed else "." for c in columns))


def print_totals(faulty, honest):
    def share(title, scores, holds):
        others = [each.name for each in scores if not holds(each)]
        names = f" (not: {', '.join(dict.fromkeys(others))})" * bool(others)
        if scores:
            print(f"{title}: {len(scores) - len(others)} of {len(scores)}{names}")

    local = [each for each in faulty if each.failed and not ALL_FAULTY[each.name].pervasive]
    labelled = [each for each in faulty if each.name in FAULTY]
    share("Faulty runs that fail a MUST", faulty, lambda each: each.failed)
    share("Honest runs that pass", honest, lambda each: not each.failed)
    share("Local faults that fail at most two areas", local, lambda each: len(each.areas) <= 2)
    share(
        "Local faults that fail in the area they were written for",
        local,
        lambda each: ALL_FAULTY[each.name].clause.partition(".")[0] in each.areas,
    )
    share("Plain runs with no false cause", labelled, lambda each: not each.false_causes)
    share("Plain runs with a true cause", labelled, lambda each: each.causes - each.false_causes)


def options(name, arguments):
    # Dtypes run independently, so a fault that one of them catches is caught by a whole run too.
    narrowed = arguments.one_dtype and name in ALL_FAULTY
    dtypes = [one_dtype(ALL_FAULTY[name])] if narrowed else []
    return {"profile": arguments.profile, "dtypes": dtypes, "pinned": not arguments.search_only}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="kernels, `faulty`, `honest` or `fused`; default all"
    )
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--seed", type=int, action="append")
    parser.add_argument("--matrix", action="store_true", help="print fault by clause")
    parser.add_argument("--list", action="store_true", help="print clauses and causes by kernel")
    parser.add_argument("--one-dtype", action="store_true", help="run faulty kernels in one dtype")
    parser.add_argument("--search-only", action="store_true", help="leave out the pinned cases")
    parser.add_argument("--jobs", type=int, help="worker processes; default one a core")
    arguments = parser.parse_args()
    groups = {"faulty": ALL_FAULTY, "honest": ALL_HONEST, "fused": FAULTY_FUSED | HONEST_FUSED}
    names = [
        n for each in arguments.names or ["faulty", "honest"] for n in groups.get(each, [each])
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        jobs = product(arguments.seed or [0], names)
        pending = [pool.submit(score, n, seed, **options(n, arguments)) for seed, n in jobs]
        scores = []
        for future in pending:
            scores.append(each := future.result())
            if arguments.list:
                print(f"{each.name}:", *sorted(each.failed), "|", *sorted(each.causes), flush=True)
    faulty = [each for each in scores if each.name in ALL_FAULTY]
    honest = [each for each in scores if each.name in ALL_HONEST]
    if arguments.matrix:
        print_matrix(faulty)
    print_totals(faulty, honest)
    return any(not each.failed for each in faulty) or any(each.failed for each in honest)


if __name__ == "__main__":
    sys.exit(main())
