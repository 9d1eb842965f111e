"""What a run was asked to judge and did not, so that it cannot pass."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normspec.results.report import Report


def gaps(report: Report) -> list[str]:
    """A sentence for each. A shard sees only a part, so they show once shards are merged."""
    judged = any(result.status == "pass" or result.failed for result in report.results)
    return [] if judged or report.settings.shard else ["Nothing was judged."]
