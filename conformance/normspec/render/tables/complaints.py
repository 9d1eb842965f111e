"""What a backend gets wrong, in words that need no key."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from normspec.results.faults import Fault, faults
from normspec.results.records import RANKS, Rank, Result, worst_rank
from normspec.results.report import Report
from normspec.spec import clauses
from normspec.text import listed, printable
from normspec_adapters.operators import OPS

RANK_WORDS: dict[Rank | None, str] = {
    "crash": "Crash",
    "wrong": "Wrong on ordinary input",
    "fragile": "Wrong on extreme input",
    "imprecise": "Imprecise",
    None: "Not ranked",
}
# The reports word these causes as the experiment that showed them.
_PLAINER = {
    "overflow": "overflows for large values",
    "small-values": "goes out of range for small values",
    "large-mean": "loses accuracy beside a large mean",
}


class Complaint(NamedTuple):
    """One thing that a backend gets wrong, and the failing results that show it."""

    text: str
    results: list[Result]
    cap: Rank | None = None
    """Its own rank, where another fault may have given one of its results a worse one."""

    @property
    def must(self) -> bool:
        return any(result.level == "MUST" for result in self.results)

    @property
    def standing(self) -> list[Result]:
        """Its MUSTs, or if it breaks none its SHOULDs."""
        return [result for result in self.results if result.level == "MUST"] or self.results

    @property
    def rank(self) -> Rank | None:
        rank = worst_rank(result.rank for result in self.standing)
        return rank and max(rank, self.cap or rank, key=RANKS.index)

    @property
    def typical(self) -> list[Result]:
        """Those to take an example from: in any of a worse rank, the worst case is another's."""
        rank = self.rank
        return [result for result in self.standing if result.rank == rank] or self.standing

    @property
    def place(self) -> tuple[int, ...]:
        """Smaller for a worse one: a MUST first, then by rank, then the more widespread."""
        return not self.must, [*RANK_WORDS].index(self.rank), -len(self.results)


def complaints(report: Report) -> list[Complaint]:
    """One for each fault, from what the run learnt of it. Faults that read alike are one."""
    alike: dict[tuple[str, Rank | None], list[Result]] = {}
    for fault in faults(report):
        alike.setdefault((_what(fault), fault.failure.rank), []).extend(fault.results)
    return [
        Complaint(f"{operator_names(r.op for r in results)}: {what}", results, rank)
        for (what, rank), results in alike.items()
    ]


def operator_names(ops: Iterable[str]) -> str:
    """Such as "LayerNorm and RMSNorm"."""
    each = list(dict.fromkeys(ops))
    if set(each) == set(OPS):
        return "every operator"
    return listed([op.title().replace("_", "").replace("Rms", "RMS") for op in each])


def gravest(results: Sequence[Result]) -> Result:
    """Of some failing results, a MUST of the worst rank."""
    return min(results, key=lambda result: (result.level, [*RANK_WORDS].index(result.rank)))


def _what(fault: Fault) -> str:
    failure, cause = fault.failure, fault.failure.cause
    when = f" when {failure.condition}" * bool(failure.condition)
    if fault.symptom == "exception" and (when or not cause):
        text = f"raises{when}"
    elif cause and not cause.is_condition:
        text = _PLAINER.get(cause.kind, cause.text) + (when and f",{when}")
    elif fault.symptom == "death":
        text = f"crashes or hangs{when}"
    else:
        clause = clauses().get(fault.clause)
        text = f"breaks “{clause.title.replace('`', '') if clause else fault.clause}”{when}"
    # A part of a condition would be false, so there is room for all of it.
    return printable(text, 2000)
