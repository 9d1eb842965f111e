"""Many results as one cell."""

from collections.abc import Iterable, Sequence

from normspec.render.tables.model import Entry
from normspec.results.records import Rank, Result, worst_rank

FUSED = "fused"
"""The area of the features that version 1.1 added, all of them optional."""

# Each verdict's mark, and what it means.
VERDICTS = {
    "pass": ("✓", ""),
    "partial": ("◐", "what ran passed, but some is unsupported or was not judged"),
    "SHOULD unmet": ("△", "no MUST failed"),
    "fail": ("✗", "a MUST failed"),
    "error": ("err", "raised or crashed on a MUST"),
    "unsupported": ("–", ""),
    "not applicable": ("n/a", ""),
    "not run": ("not run", ""),
}
RANKED: dict[Rank, str] = {
    "crash": "raises, hangs, dies or writes where it must not",
    "wrong": "far out on inputs that real models have",
    "fragile": "far out only on extreme inputs",
    "imprecise": "outside the bound, but near",
}


def verdict(results: Sequence[Result], *, whole: bool = True) -> Entry:
    """The gravest thing to say of `results`, which if not `whole` are only some of those due.

    A failure that was expected is a failure like any other.
    """
    statuses = {result.status for result in results}
    musts = {result.status for result in results if result.level == "MUST"}
    # A backend that is not fused lacks nothing, unless the cell is about fused kernels alone.
    due = [result for result in results if result.area != FUSED] or results
    partial = not whole or any(r.status == "unsupported" or r.declined or r.hidden_by for r in due)
    if rank := must_rank(results):
        return Entry(f"fail: {rank}", f"{VERDICTS['fail'][0]} {rank}", style=f"fail {rank}")
    if "fail" in musts:
        return _entry("fail")
    if "error" in musts:
        return _entry("error")
    if statuses & {"fail", "error"}:
        return _entry("partial", "SHOULD unmet") if partial else _entry("SHOULD unmet")
    if "pass" in statuses:
        return _entry("partial" if partial else "pass")
    if "unsupported" in statuses:
        return _entry("unsupported")
    return _entry("not applicable" if statuses else "not run")


def broken_musts(results: Iterable[Result]) -> int:
    """How many MUST clauses have a failure or an error."""
    return len({result.clause for result in results if result.failed and result.level == "MUST"})


def must_rank(results: Iterable[Result]) -> Rank | None:
    """The worst rank of the MUSTs that failed, if each has one."""
    ranks = [result.rank for result in results if result.failed and result.level == "MUST"]
    return worst_rank(ranks) if all(ranks) else None


def legend(rows: Iterable[Iterable[Entry]], *, marks: bool) -> str:
    """Explain the verdicts that occur in `rows`."""
    used = {style for row in rows for entry in row for style in entry.style.split()}
    parts = []
    for word, (mark, meaning) in VERDICTS.items():
        name = f"{mark} {word}" if marks and mark != word else word
        if _style(word) in used and (meaning or name != word):
            parts.append(f"{name} ({meaning})" if meaning else name)
    parts += [f"{rank} ({meaning})" for rank, meaning in RANKED.items() if rank in used]
    return f"Key: {'; '.join(parts)}." if parts else ""


def _entry(*words: str) -> Entry:
    mark = "".join(VERDICTS[word][0] for word in words)
    return Entry(", ".join(words), mark, style=" ".join(map(_style, words)))


def _style(word: str) -> str:
    return word.lower().replace(" ", "-")
