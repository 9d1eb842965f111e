"""What a run found."""

from typing import Any

import msgspec

from normspec.results.gaps import gaps
from normspec.results.records import Backend, Coverage, Failure, Result, Settings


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
    hypothesis_version: str = ""
    """A seed gives the same cases only under the same version."""

    def blocking(self, *, strict: bool = False) -> list[Result]:
        """The unexpected failures and errors on a MUST, and if `strict` on a SHOULD."""
        return [
            result
            for result in self.results
            if result.failed and not result.expected and (strict or result.level == "MUST")
        ]

    def exit_status(self, *, strict: bool = False) -> int:
        """1 if a MUST failed; 2 if the run was cut short or judged nothing; otherwise 0."""
        # Whether a run has stale entries, or judged nothing, shows only when its shards are merged.
        shard = self.settings.shard is not None
        if self.blocking(strict=strict) or (self.stale and not shard):
            return 1
        return 0 if self.complete and not gaps(self) else 2

    @property
    def passed(self) -> bool:
        """Whether the run was complete, judged something, and failed no MUST."""
        return self.exit_status() == 0

    def __bool__(self) -> bool:
        # So that `assert normspec.check(...)` cannot pass by accident.
        return self.passed

    def __repr__(self) -> str:
        from normspec.results.summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from normspec.results.summary import as_html

        return as_html(self)

    def __rich__(self) -> Any:
        from normspec.results.summary import summarise

        return summarise(self)
