"""Joining the reports of a sharded run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import asdict, replace

from normspec.results.grouping import distinct, in_order, in_run_order
from normspec.results.records import Failure, Settings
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
    whole = joined(shards, replace(shards[0].settings, shard=None))
    # An expectation that one shard's failure met is not stale for the run.
    return replace(whole, stale=[e for e in whole.stale if all(e in s.stale for s in shards)])


def joined(parts: Sequence[Report], settings: Settings) -> Report:
    """The reports of different operators and dtypes as one."""
    failures = [failure for part in parts for failure in part.failures]
    return replace(
        parts[0],
        settings=settings,
        seconds=sum(part.seconds for part in parts),
        cases=sum(part.cases for part in parts),
        results=in_order(result for part in parts for result in part.results),
        failures=[_with_excuses(whole, failures) for whole in distinct(failures)],
        support=None
        if parts[0].support is None
        else in_run_order(each for part in parts for each in part.support or ()),
        coverage=in_run_order(each for part in parts for each in part.coverage),
    )


def _with_excuses(whole: Failure, failures: Sequence[Failure]) -> Failure:
    """With what an expected-failures file said of each of the failures that were joined into it."""
    marked = (f for f in failures if (f.excused or f.misfit) and set(f.cells) <= set(whole.cells))
    parts = [part for part in marked if len(distinct([whole, part])) == 1]
    return replace(
        whole,
        excused=[cell for part in parts for cell in part.excused],
        expected=next((part.expected for part in parts if part.expected), ""),
        misfit=next((part.misfit for part in parts if part.misfit), ""),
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
