"""Score the suite on generated faulty kernels: how many fail a MUST in an ordinary run.

Seeds below 100 are for development. Those from 1000 are held out for reporting.
"""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import normspec
from zoo.generated import draw


class Score(NamedTuple):
    caught: bool
    conditions: int
    kind: str
    function: str
    about: str


def score(seed, index, profile):
    kernel = draw(seed, index)
    options = {"ops": [kernel.operator], "profile": profile, "seed": index}
    # Dtypes run independently, so a fault that one of them catches is caught by a whole run too.
    reports = (normspec.check(kernel.functions(), dtypes=[d], **options) for d in kernel.dtypes)
    caught = any(report.blocking() for report in reports)
    return Score(caught, len(kernel.path), kernel.kind, kernel.function, f"{seed}/{index} {kernel}")


def share(scores):
    caught = sum(each.caught for each in scores)
    return f"{caught} of {len(scores)} ({caught / len(scores):.0%})"


def print_totals(scores):
    print("Caught:", share(scores))
    for attribute in ("conditions", "kind", "function"):
        groups = defaultdict(list)
        for each in scores:
            groups[getattr(each, attribute)].append(each)
        print(f"\nBy {attribute}:")
        for value in sorted(groups):
            print(f"  {value}: {share(groups[value])}")
    if missed := [each.about for each in scores if not each.caught]:
        print("\nMissed:", *missed, sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", action="extend", help="default 0")
    parser.add_argument("--number", type=int, default=100, help="kernels for each seed")
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--jobs", type=int, help="worker processes; default one a core")
    parser.add_argument("--list", action="store_true", help="print each kernel as it is scored")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        jobs = product(arguments.seed or [0], range(arguments.number))
        pending = [pool.submit(score, seed, index, arguments.profile) for seed, index in jobs]
        scores = []
        for future in pending:
            scores.append(each := future.result())
            if arguments.list:
                print("caught" if each.caught else "missed", each.about, flush=True)
    print_totals(scores)


if __name__ == "__main__":
    main()
