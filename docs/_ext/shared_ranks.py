"""The rank of each finding, where several explain one result and only some earned its rank."""

from collections import Counter

from normspec.render.tables.complaints import Complaint
from normspec.results.faults import Fault
from normspec.results.records import Cell, Rank, Result, worst_rank


def ranks(explained: dict[str, list[Result]], faults: list[Fault]) -> dict[str, Rank | None]:
    """The worst among each one's results, but for those whose rank is plainly another's.

    A result's rank belongs to any finding that reaches it in results that it alone explains.
    """
    sharers = Counter(result.cell for results in explained.values() for result in results)
    owners: dict[Cell, list[str]] = {cell: [] for cell in sharers}
    for name, results in explained.items():
        reached = {(r.level, r.rank) for r in results if sharers[r.cell] == 1}
        for result in (r for r in results if (r.level, r.rank) in reached):
            owners[result.cell].append(name)

    def rank(name: str) -> Rank | None:
        due = Complaint(name, explained[name]).standing
        own = [result for result in due if name in (owners[result.cell] or [name])]
        if own:
            return worst_rank(result.rank for result in own)
        # With nothing of its own to go by, it at least does not take another's crash.
        outputs = (fault for fault in faults if fault.symptom == "output")
        return worst_rank(f.rank_in(r) for f in outputs for r in due if r in f.results)

    return {name: rank(name) for name in explained}
