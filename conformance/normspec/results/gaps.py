"""What a run was asked to judge and did not, so that it cannot pass."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normspec.results.report import Report


def gaps(report: Report) -> list[str]:
    """A sentence for each. A shard sees only a part, so they show once shards are merged."""
    if report.settings.shard or not report.complete:
        return []
    found = [] if report.support is None else [*_of_functions(report), *_of_shapes(report)]
    judged = any(result.status == "pass" or result.failed for result in report.results)
    return found if judged else [*found, "Nothing was judged."]


def _of_functions(report: Report) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for each in report.support or ():
        reasons.setdefault(each.function, []).append(each.declined)
    for op in report.settings.ops:
        its = [result for result in report.results if result.op == op]
        if (
            its
            and not any(result.cases for result in its)
            and not {op, f"{op}_backward"} & reasons.keys()
        ):
            yield f"{op} was asked for, and the backend has no such function."
    for function, why in reasons.items():
        if all(why):
            yield (
                f"{function} was never judged on ordinary input ({why[0]}). If it takes only "
                "some calls, give it a shape that it takes, or declare its Limits."
            )


def _of_shapes(report: Report) -> Iterator[str]:
    taken = {shape for each in report.support or () for shape in each.shapes}
    for shape in report.settings.shapes:
        if shape not in taken:
            why = ", or no clause that was chosen tries it" * bool(report.settings.clauses)
            yield f"The shape {shape} was never judged: no function takes it{why}."
