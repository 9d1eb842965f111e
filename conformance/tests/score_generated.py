"""Score the suite on generated faulty kernels: how many fail a MUST, and what is said of them.

Seeds below 100 are for development. Those from 1000 are held out for reporting.
"""

import argparse
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import normspec
from normspec.backend.session import Session
from normspec.checks.catalogue import CHECKS
from normspec.diagnosis.blame import attempt
from normspec.results.records import worst_rank
from normspec_adapters.targets import load_target
from zoo import generated
from zoo.fused import generated as generated_fused
from zoo.generated.verdicts import Verdict, judge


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
    refusals: tuple = ()
    """What is said of the same kernel without its fault, if that fails a MUST."""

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
        lines += (f"    WITHOUT THE FAULT: {refusal}" for refusal in self.refusals)
        return "\n".join(lines)


def printed(failure):
    cause, pattern = failure.cause, failure.pattern
    said = [f"{cause.text} ({cause.kind})" if cause else "no known cause"]
    if failure.condition and not (cause and cause.is_condition):
        said.append(f"{failure.lead} {failure.condition}")
    if pattern:
        said.append(f"{pattern.text} ({pattern.kind})")
    dtypes = ", ".join(sorted({cell.dtype for cell in failure.cells}))
    return f"{failure.clause} in {dtypes}: {'; '.join(said)}"


def broken(report):
    return {result.cell for result in report.blocking()}


def covering(report, cells):
    return [failure for failure in report.failures if cells & {*failure.cells}]


def recurs(kernel, failure):
    """Whether the kernel without its fault fails a failure's case too."""
    session = Session(load_target(kernel.mended(), conventions=kernel.conventions))
    outcome = attempt(CHECKS[failure.check].procedure, session, failure.case)
    return bool(outcome and outcome.problems)


def run(kernel, functions, **options):
    return normspec.check(functions, ops=kernel.operator, conventions=kernel.conventions, **options)


def failures(kernel, fused, **options):
    """Those that cover a MUST which the right kernel passes, and those of the right kernel."""
    report = run(kernel, kernel.functions(), **options)
    if not broken(report):
        return [], []
    found = covering(report, broken(report))
    # A plain kernel without its fault is the reference, and needs no whole run to clear it.
    if not fused and not any(recurs(kernel, failure) for failure in found):
        return found, []
    right = run(kernel, kernel.mended(), **options)
    return covering(report, broken(report) - broken(right)), covering(right, broken(right))


def score(seed, index, profile, all_dtypes, fused=False):
    kernel, refusals = (generated_fused if fused else generated).draw(seed, index), []
    # Dtypes run independently, so a fault that one of them catches is caught by a whole run too.
    runs = [kernel.dtypes] if all_dtypes else [[dtype] for dtype in kernel.dtypes]
    for dtypes in runs:
        found, false = failures(kernel, fused, dtypes=dtypes, profile=profile, seed=index)
        refusals += map(printed, false)
        if found:
            break
    # The words of a fused kernel's cards are left for a person to read.
    cards = [Card(printed(f), f.rank, Verdict() if fused else judge(kernel, f)) for f in found]
    about = f"{seed}/{index} {kernel}"
    return Score(cards, len(kernel.path), kernel.kind, kernel.function, about, tuple(refusals))


def share(scores, counts):
    number = sum(bool(counts(each)) for each in scores)
    return f"{number} of {len(scores)} ({number / max(len(scores), 1):.0%})"


def print_totals(scores, graded=True):
    """`graded` says whether the words of the cards were judged."""
    caught = [each for each in scores if each.cards]
    for attribute in ("conditions", "kind", "function"):
        groups = defaultdict(list)
        for each in scores:
            groups[getattr(each, attribute)].append(each)
        print(f"\nBy {attribute}:")
        for value, group in sorted(groups.items()):
            explained = f", {sum(each.explained for each in group)} explained" * graded
            print(f"  {value}: {share(group, lambda s: s.cards)} caught{explained}")
    offenders = {
        "Missed": lambda s: not s.cards,
        "REFUSED without the fault": lambda s: s.refusals,
        "Several cards": lambda s: len(s.cards) > 1,
        "No true cause and no whole condition": lambda s: (
            graded and s.cards and not s.explained and not s.misleads
        ),
        "FALSE": lambda s: s.has("false"),
        "UNREADABLE, and so counted as false": lambda s: s.has("unreadable"),
    }
    for title, offends in offenders.items():
        if listed := [*filter(offends, scores)]:
            print(f"\n{title}:", *listed, sep="\n  ")
    totals = {
        "a true cause or a whole condition, and nothing false": lambda s: s.explained,
        "a true cause": lambda s: s.has("true_cause"),
        "a whole condition": lambda s: s.has("whole"),
        "both": lambda s: s.has("true_cause") and s.has("whole"),
        "a condition that is only said to have been seen": lambda s: any(
            "seen when" in card.printed for card in s.cards
        ),
        "something false or unreadable": lambda s: s.misleads,
    }
    print("\nCaught:", share(scores, lambda s: s.cards))
    print("  refused without the fault:", share(scores, lambda s: s.refusals))
    print(f"  cards a fault: {sum(len(each.cards) for each in caught) / max(len(caught), 1):.2f}")
    print("  with one card:", share(caught, lambda s: len(s.cards) == 1))
    for title, counts in totals.items() if graded else ():
        print(f"  with {title}: {share(caught, counts)}")
    ranks = Counter(worst_rank(card.rank for card in each.cards) for each in caught)
    print("  by rank:", ", ".join(f"{rank} {number}" for rank, number in ranks.most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", action="extend", help="default 0")
    parser.add_argument("--number", type=int, default=100, help="kernels for each seed")
    parser.add_argument("--index", type=int, nargs="+", help="only these kernels of each seed")
    parser.add_argument("--fused", action="store_true", help="fused kernels; prints their cards")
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
        jobs = product(arguments.seed or [0], arguments.index or range(arguments.number))
        options = arguments.profile, arguments.all_dtypes, arguments.fused
        pending = [pool.submit(score, *job, *options) for job in jobs]
        scores = []
        for future in pending:
            scores.append(each := future.result())
            if arguments.list or arguments.fused:
                print("caught" if each.cards else "missed", each, flush=True)
    print_totals(scores, graded=not arguments.fused)


if __name__ == "__main__":
    main()
