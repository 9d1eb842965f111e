"""What a run found."""

from typing import Any

import msgspec

from normspec.results.faults import faults, rank_named, reaches
from normspec.results.gaps import gaps
from normspec.results.records import Backend, Coverage, Failure, Rank, Result, Settings, Support


class Report(msgspec.Struct, kw_only=True):
    """The verdicts on one backend. It prints as a summary, in a terminal or a notebook."""

    spec_version: str
    suite_version: str
    backend: Backend
    settings: Settings
    complete: bool
    """False if the run was interrupted."""
    seconds: float
    results: list[Result]
    failures: list[Failure]
    stale: list[str] = []
    """Expected failures that did not happen; in a shard, that did not happen there."""
    cases: int = 0
    """How many cases were run. One that the search made counts for several results."""
    coverage: list[Coverage] = []
    support: list[Support] | None = None
    """For each function that the backend has. Reports of release 1.0.0 have None."""
    hypothesis_version: str = ""
    """A seed gives the same cases only under the same version."""
    fail_on: Rank | None = None
    """The mildest rank that sets the exit status. None lets every rank do so."""

    def blocking(self, *, strict: bool = False, fail_on: str | None = None) -> list[Result]:
        """The unexpected failures and errors on a MUST, and if `strict` on a SHOULD.

        With `fail_on`, or else the report's own, only those of that rank or worse, or of none.
        """
        mildest = rank_named(fail_on) or self.fail_on
        cells = {
            result.cell
            for fault in faults(self)
            for result in fault.unexpected
            if (strict or result.level == "MUST") and reaches(fault.rank_in(result), mildest)
        }
        return [result for result in self.results if result.cell in cells]

    def exit_status(self, *, strict: bool = False, fail_on: str | None = None) -> int:
        """1 if a failure is `blocking`; 2 if the run was cut short or has a gap; otherwise 0."""
        # Whether a run has stale entries, or judged nothing, shows only when its shards are merged.
        shard = self.settings.shard is not None
        if self.blocking(strict=strict, fail_on=fail_on) or (self.stale and not shard):
            return 1
        return 0 if self.complete and not gaps(self) else 2

    @property
    def passed(self) -> bool:
        """Whether the run was complete, judged what was asked, and has no `blocking` failure."""
        return self.exit_status() == 0

    def details(self) -> str:
        """What ``--verbose`` prints: each area by operator, and every fault in full."""
        from normspec.results.summary import plain_text, summarise

        return plain_text(summarise(self, verbose=True))

    def __bool__(self) -> bool:
        # So that `assert normspec.check(...)` cannot pass by accident.
        return self.passed

    def __repr__(self) -> str:
        from normspec.results.summary import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from normspec.results.summary import as_html

        return as_html(self)

    def __rich__(self) -> Any:
        from normspec.results.summary import summarise

        return summarise(self)
