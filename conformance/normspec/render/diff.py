"""What changed between two runs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from normspec.results.faults import Fault, by_cell, faults, reaches
from normspec.results.records import Cell, Result
from normspec.results.report import Report
from normspec.text import printable
from normspec_adapters.errors import SetupError
from normspec_adapters.operators import DTYPES, OPS

REGRESSED, MENDED, CHANGED, UNCOMPARED = "Regressed", "Mended", "Changed otherwise", "Not compared"


class Change(NamedTuple):
    """One result that is not what it was."""

    kind: str
    cell: Cell
    level: str
    old: str
    new: str


class Comparison(NamedTuple):
    """How one backend's results changed."""

    name: str
    changes: list[Change]
    compared: int
    """How many results both runs have."""
    notes: list[str]
    """How the runs themselves differ."""
    complete: bool = True


def common_spec_version(reports: Iterable[Report]) -> str:
    """The newest version of the spec that judged `reports`, and who was judged by an older one.

    A clause means the same throughout a major version, and several of those are an error.
    """
    names: dict[str, list[str]] = {}
    for report in sorted(reports, key=lambda r: (len(r.spec_version), r.spec_version)):
        names.setdefault(report.spec_version, []).append(report.backend.name)
    listed = [f"{version} for {', '.join(judged)}" for version, judged in names.items()]
    if len({version.partition(".")[0] for version in names}) > 1:
        raise SetupError(
            f"The reports are of different spec versions ({printable('; '.join(listed))}), so "
            "their verdicts cannot be set side by side. Record them again with one version of "
            "normspec."
        )
    return "; ".join([[*names][-1], *listed[:-1]])


def compare(old: Sequence[Report], new: Sequence[Report]) -> list[Comparison]:
    """Compare backends of the same name, or the only one on each side whatever its name."""
    common_spec_version([*old, *new])
    if len(old) == len(new) == 1:
        return [_compare(old[0], new[0])]
    before, after = _by_name(old), _by_name(new)
    if not before.keys() & after.keys():
        names = (printable(", ".join(side)) for side in (before, after))
        raise SetupError("The reports have no backend in common: {} against {}.".format(*names))
    comparisons = [
        _compare(report, after[name]) if name in after else _vanished(report)
        for name, report in before.items()
    ]
    added = (name for name in after if name not in before)
    return comparisons + [Comparison(name, [], 0, ["only in the new file"]) for name in added]


def exit_status(comparisons: Sequence[Comparison]) -> int:
    """1 on a regression; 2 if a new run was cut short or nothing could be compared; else 0."""
    if any(change.kind == REGRESSED for each in comparisons for change in each.changes):
        return 1
    compared = any(each.compared for each in comparisons)
    return 0 if compared and all(each.complete for each in comparisons) else 2


def describe(comparison: Comparison) -> Iterator[str]:
    """The lines that ``normspec diff`` prints for one backend."""
    counts = Counter(change.kind for change in comparison.changes)
    yield (
        f"{printable(comparison.name)}: {counts[REGRESSED]} regressed, {counts[MENDED]} mended, "
        f"{comparison.compared} results compared"
    )
    yield from (f"  Note: {printable(note)}" for note in comparison.notes)
    for kind in filter(counts.get, (REGRESSED, MENDED, CHANGED)):
        yield f"  {kind}:"
        alike: dict[str, list[Cell]] = {}
        for _, cell, level, old, new in (c for c in comparison.changes if c.kind == kind):
            alike.setdefault(f"{cell.clause} ({level}) {old} -> {new}", []).append(cell)
        yield from (f"    {printable(f'{what}: {where(cells)}')}" for what, cells in alike.items())
    if counts[UNCOMPARED]:
        alone = (change for change in comparison.changes if change.kind == UNCOMPARED)
        moves = Counter(f"{change.old} -> {change.new}" for change in alone)
        yield f"  {UNCOMPARED}: {', '.join(f'{count} {move}' for move, count in moves.items())}"


def where(cells: Iterable[Cell]) -> str:
    """Such as "layer_norm, rms_norm in float16; batch_norm in every dtype"."""
    dtypes: dict[str, dict[str, None]] = {}
    for cell in cells:
        dtypes.setdefault(cell.op, {})[cell.dtype] = None
    ops: dict[str, list[str]] = {}
    for op, its in dtypes.items():
        ops.setdefault(_listed(its, DTYPES, "every dtype"), []).append(op)
    return "; ".join(f"{_listed(o, OPS, 'every operator')} in {its}" for its, o in ops.items())


def _listed(names: Collection[str], known: Collection[str], every: str) -> str:
    return every if set(names) == set(known) else ", ".join(names)


def _by_name(reports: Sequence[Report]) -> dict[str, Report]:
    names = Counter(report.backend.name for report in reports)
    if twice := [name for name, count in names.items() if count > 1]:
        raise SetupError(
            f"One file has several backends called {printable(twice[0])}, so they cannot be "
            "paired. Give each Adapter its own name, or record them in separate files."
        )
    return {report.backend.name: report for report in reports}


def _vanished(old: Report) -> Comparison:
    """A framework that no longer installs must not look like one that still passes."""
    changes = [
        Change(
            REGRESSED if r.status == "pass" else UNCOMPARED, r.cell, r.level, r.status, "not run"
        )
        for r in old.results
    ]
    return Comparison(old.backend.name, changes, 0, ["missing from the new file"])


def _compare(old: Report, new: Report) -> Comparison:
    before, after = ({result.cell: result for result in run.results} for run in (old, new))
    # Which cases are declined depends on which are drawn.
    same_cases = (old.settings, old.suite_version) == (new.settings, new.suite_version)

    def word(result: Result | None) -> str:
        if result is None:
            return "not run"
        if result.hidden_by:
            return "hidden"
        partial = same_cases and result.status == "pass" and result.declined
        return "partial" if partial else result.status

    old_faults, new_faults = by_cell(faults(old)), by_cell(faults(new))
    # A suite that gives no ranks stops at a result's first fault, and so does not know the others.
    comparable = not (_lacks_ranks(old) or _lacks_ranks(new))
    changes = []
    for cell, result in (before | after).items():
        then, now = before.get(cell), after.get(cell)
        kind = _kind(word(then), word(now), old, new) if word(then) != word(now) else ""
        was, has = _ranked(word(then), then), _ranked(word(now), now)
        if then and now and then.failed and now.failed:
            if then.rank and now.rank and then.rank != now.rank:
                kind = REGRESSED if reaches(now.rank, then.rank) else CHANGED
            if comparable and (fresh := _new(old_faults[cell], new_faults[cell], old, new)):
                why = fresh.explanation or fresh.failure.message
                kind, has = REGRESSED, f"{has}, with a new fault [{printable(why, 200)}]"
        changes += [Change(kind, cell, result.level, was, has)] * bool(kind)
    facts = [_facts(old), _facts(new)]
    notes = [
        f"{name}: {facts[0].get(name, 'none')} -> {facts[1].get(name, 'none')}"
        for name in facts[0] | facts[1]
        if facts[0].get(name) != facts[1].get(name)
    ]
    notes += [
        f"the {n} run is incomplete" for n, r in (("old", old), ("new", new)) if not r.complete
    ]
    if _lacks_ranks(old) != _lacks_ranks(new) and old_faults.keys() & new_faults.keys():
        notes.append("one report has no ranks, so faults are not compared where both runs fail")
    shared = len(before.keys() & after.keys())
    return Comparison(new.backend.name, changes, shared, notes, new.complete)


def _ranked(word: str, result: Result | None) -> str:
    return f"{word} ({result.rank})" if result and result.rank else word


def _lacks_ranks(report: Report) -> bool:
    return any(result.failed and not result.rank for result in report.results)


def _new(known: list[Fault], found: list[Fault], old: Report, new: Report) -> Fault | None:
    """The worst of one result's faults for which the old run has no counterpart."""
    same_suite = old.suite_version == new.suite_version
    same_cases = same_suite and old.settings == new.settings and old.complete and new.complete

    def alike(*pair: Fault) -> bool:
        return len({(fault.kind, fault.failure.condition) for fault in pair}) == 1

    def may_be_alike(*pair: Fault) -> bool:
        """Other cases may give other words or no cause, and another suite another kind of words."""
        causes = [fault.failure.cause for fault in pair]
        kinds = {c.kind for c in causes if c and (same_suite or not c.is_condition)}
        # Faults of several operators are joined, and keep a condition only if they share it.
        conditions = {fault.failure.condition for fault in pair}
        if same_cases:
            return pair[0].kind == pair[1].kind and _joins_differ(*pair) and "" in conditions
        return len(kinds) <= 1

    for matches in (alike, may_be_alike):
        for was in known:
            twin = next((f for f in found if f.symptom == was.symptom and matches(was, f)), None)
            if twin:
                known = [fault for fault in known if fault is not was]
                found = [fault for fault in found if fault is not twin]
    return max(found, key=lambda fault: fault.gravity, default=None)


def _joins_differ(one: Fault, other: Fault) -> bool:
    return {result.op for result in one.results} != {result.op for result in other.results}


def _kind(was: str, now: str, old: Report, new: Report) -> str:
    failed, passed = ("fail", "error"), ("pass", "partial")
    reprofiled = old.settings.profile != new.settings.profile
    narrowed = new.settings.filtered and new.settings != old.settings
    if was == "not run" or (now == "not run" and (reprofiled or narrowed or not new.complete)):
        return UNCOMPARED
    if reprofiled and "not applicable" in (was, now):  # Some cases belong to one profile.
        return UNCOMPARED
    if was == "hidden":
        return CHANGED
    if was in failed:
        return MENDED if now in passed else CHANGED
    return REGRESSED if now in failed or (was in passed and now != "pass") else CHANGED


def _facts(report: Report) -> dict[str, str]:
    backend = report.backend
    settings = {
        name: ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for name, value in asdict(report.settings).items()
        if value not in ((), None)
    }
    run = {"name": backend.name, "device": backend.device, "suite": report.suite_version}
    return run | {"spec": report.spec_version} | backend.versions | backend.conventions | settings
