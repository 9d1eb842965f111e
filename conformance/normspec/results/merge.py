"""Joining the reports of a sharded run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import asdict, replace

from normspec.results.grouping import distinct, in_order, in_run_order
from normspec.results.report import Report
from normspec.text import printable
from normspec_adapters.errors import SetupError


def merge_reports(shards: Iterable[Report]) -> list[Report]:
    """Join the reports of ``--shard I/N`` runs into one for each backend, as if run whole."""
    backends: dict[tuple[str, str], list[Report]] = {}
    for shard in shards:
        backends.setdefault((shard.backend.name, shard.backend.target), []).append(shard)
    return [_merge(each) for each in backends.values()]


def _merge(shards: Sequence[Report]) -> Report:
    if problem := _misfit(shards) or _gap(shards):
        raise SetupError(printable(f"Cannot merge {shards[0].backend.name}: {problem}", 1000))
    shards = sorted(shards, key=lambda shard: shard.settings.shard or ())
    first = shards[0]
    return replace(
        first,
        settings=replace(first.settings, shard=None),
        seconds=sum(shard.seconds for shard in shards),
        cases=sum(shard.cases for shard in shards),
        results=in_order(result for shard in shards for result in shard.results),
        failures=distinct([failure for shard in shards for failure in shard.failures]),
        coverage=in_run_order(each for shard in shards for each in shard.coverage),
        # An expectation that one shard's failure met is not stale for the run.
        stale=[entry for entry in first.stale if all(entry in shard.stale for shard in shards)],
    )


def _misfit(shards: Sequence[Report]) -> str | None:
    """Why these are not finished parts of one run."""
    wanted = _facts(shards[0])
    for shard in shards:
        if shard.settings.shard is None:
            return "one report is not a shard. Record each with --shard I/N."
        index, count = shard.settings.shard
        if not 1 <= index <= count:
            return f"there is no such shard as {index}/{count}."
        if not shard.complete:
            return f"shard {index}/{count} is incomplete. Run it again."
        for name, value in _facts(shard).items():
            if value != wanted[name]:
                return f"the shards differ in {name}: {wanted[name]} and {value}."
    return None


def _gap(shards: Sequence[Report]) -> str | None:
    """Why these parts do not cover their run exactly once."""
    given = Counter(shard.settings.shard for shard in shards if shard.settings.shard)
    (index, count), times = given.most_common(1)[0]
    if times > 1:
        return f"shard {index}/{count} is given {times} times."
    if len(given) < count:
        missing = (f"{i}/{count}" for i in range(1, count + 1) if (i, count) not in given)
        more = ", …" if count - len(given) > 10 else ""
        return f"missing shard {', '.join(islice(missing, 10))}{more}."
    cells = Counter(result.cell for shard in shards for result in shard.results)
    if twice := [cell for cell, times in cells.items() if times > 1]:
        return "two shards both judged {} for {} in {}.".format(*twice[0])
    return None


def _facts(report: Report) -> dict[str, object]:
    """All that the shards of one run have in common."""
    settings = asdict(report.settings)
    shard = settings.pop("shard")
    return {
        "spec version": report.spec_version,
        "suite version": report.suite_version,
        "Hypothesis version": report.hypothesis_version,
        "the number of shards": shard and shard[1],
        **asdict(report.backend),
        **settings,
    }
