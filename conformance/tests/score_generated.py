"""Score the suite on generated faulty kernels: how many fail a MUST, and what is said of them.

Seeds below 100 are for development. Those from 1000 are held out for reporting.
"""

import argparse
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import normspec
from normspec.results.records import worst_rank
from zoo.generated import draw
from zoo.generated.judge import Reference
from zoo.generated.verdicts import Verdict, judge
from zoo.kernel import public


class Card(NamedTuple):
    printed: str
    rank: str | None
    verdict: Verdict


class Score(NamedTuple):
    cards: list[Card]
    conditions: int
    kind: str
    function: str
    about: str

    def has(self, quality):
        return any(getattr(card.verdict, quality) for card in self.cards)

    @property
    def misleads(self):
        """Words that cannot be read count as false."""
        return self.has("false") or self.has("unreadable")

    @property
    def explained(self):
        return (self.has("true_cause") or self.has("whole")) and not self.misleads

    def __str__(self):
        lines = [self.about]
        for printed, rank, verdict in self.cards:
            lines.append(f"    [{rank}] {printed}")
            notes = ["true cause"] * verdict.true_cause + ["whole condition"] * verdict.whole
            notes += [f"not whole: {verdict.gap}"] * bool(verdict.gap)
            notes += [f"FALSE: {why}" for why in verdict.false]
            notes += [f'UNREADABLE: "{words}"' for words in verdict.unreadable]
            lines += (f"      {note}" for note in notes)
        return "\n".join(lines)


def printed(failure):
    cause, pattern = failure.cause, failure.pattern
    said = [f"{cause.text} ({cause.kind})" if cause else "no known cause"]
    if failure.condition and not (cause and cause.is_condition):
        said.append(f"fails when {failure.condition}")
    if pattern:
        said.append(f"{pattern.text} ({pattern.kind})")
    dtypes = ", ".join(sorted({cell.dtype for cell in failure.cells}))
    return f"{failure.clause} in {dtypes}: {'; '.join(said)}"


def broken(report):
    return {result.cell for result in report.blocking()}


def cards(kernel, dtypes, **options):
    """The failures that cover a MUST which the right kernel passes."""
    options |= {"ops": [kernel.operator], "dtypes": dtypes}
    report = normspec.check(kernel.functions(), **options)
    if cells := broken(report):
        right = {name: public(name, Reference) for name in kernel.functions()}
        cells -= broken(normspec.check(right, **options))
    return [failure for failure in report.failures if cells & {*failure.cells}]


def score(seed, index, profile, all_dtypes):
    kernel = draw(seed, index)
    # Dtypes run independently, so a fault that one of them catches is caught by a whole run too.
    runs = [kernel.dtypes] if all_dtypes else [[dtype] for dtype in kernel.dtypes]
    found = (cards(kernel, dtypes, profile=profile, seed=index) for dtypes in runs)
    judged = [Card(printed(f), f.rank, judge(kernel, f)) for f in next(filter(None, found), [])]
    return Score(judged, len(kernel.path), kernel.kind, kernel.function, f"{seed}/{index} {kernel}")


def share(scores, counts):
    number = sum(bool(counts(each)) for each in scores)
    return f"{number} of {len(scores)} ({number / max(len(scores), 1):.0%})"


def print_totals(scores):
    caught = [each for each in scores if each.cards]
    for attribute in ("conditions", "kind", "function"):
        groups = defaultdict(list)
        for each in scores:
            groups[getattr(each, attribute)].append(each)
        print(f"\nBy {attribute}:")
        for value, group in sorted(groups.items()):
            explained = sum(each.explained for each in group)
            print(f"  {value}: {share(group, lambda s: s.cards)} caught, {explained} explained")
    offenders = {
        "Missed": lambda s: not s.cards,
        "Several cards": lambda s: len(s.cards) > 1,
        "No true cause and no whole condition": lambda s: (
            s.cards and not s.explained and not s.misleads
        ),
        "FALSE": lambda s: s.has("false"),
        "UNREADABLE, and so counted as false": lambda s: s.has("unreadable"),
    }
    for title, offends in offenders.items():
        if listed := [*filter(offends, scores)]:
            print(f"\n{title}:", *listed, sep="\n  ")
    totals = {
        "one card": lambda s: len(s.cards) == 1,
        "a true cause or a whole condition, and nothing false": lambda s: s.explained,
        "a true cause": lambda s: s.has("true_cause"),
        "a whole condition": lambda s: s.has("whole"),
        "both": lambda s: s.has("true_cause") and s.has("whole"),
        "something false or unreadable": lambda s: s.misleads,
    }
    print("\nCaught:", share(scores, lambda s: s.cards))
    for title, counts in totals.items():
        print(f"  with {title}: {share(caught, counts)}")
    ranks = Counter(worst_rank(card.rank for card in each.cards) for each in caught)
    print("  by rank:", ", ".join(f"{rank} {number}" for rank, number in ranks.most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", action="extend", help="default 0")
    parser.add_argument("--number", type=int, default=100, help="kernels for each seed")
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--jobs", type=int, help="worker processes; default one a core")
    parser.add_argument("--list", action="store_true", help="print each kernel as it is scored")
    parser.add_argument(
        "--all-dtypes",
        action="store_true",
        help="run all the dtypes that reach a fault together; default the first that catches it",
    )
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        jobs = product(arguments.seed or [0], range(arguments.number))
        pending = [
            pool.submit(score, *job, arguments.profile, arguments.all_dtypes) for job in jobs
        ]
        scores = []
        for future in pending:
            scores.append(each := future.result())
            if arguments.list:
                print("caught" if each.cards else "missed", each, flush=True)
    print_totals(scores)


if __name__ == "__main__":
    main()
