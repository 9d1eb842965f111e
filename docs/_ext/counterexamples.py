"""A failing result's own example: a case of that very clause, operator and dtype."""

from html import escape

import got_and_wanted
from markup import text

from normspec.render.tables.runs import anchor
from normspec.results.faults import Fault
from normspec.results.records import Backend, Example, Failure, Result
from normspec.results.replay import replay_command


def example(result: Result, faults: list[Fault], backend: Backend, confirmed: str) -> str:
    """Its worst case, then the cause of each of its faults, and any smallest case that is its own.

    A report that keeps only a case for each fault has the smallest in the place of the worst.
    """
    parts = []
    if result.example:
        parts.append(_worst(result.example, backend))
    for fault in faults:
        failure = fault.failure
        if fault.explanation:
            parts.append(f"<p><b>Likely cause:</b> {text(fault.explanation)}</p>")
        if (failure.clause, failure.case.op, failure.case.dtype) == result.cell:
            parts.append(_smallest("Smallest case", failure, backend))
        elif not result.example:
            parts.append(_smallest("The only case recorded of this fault", failure, backend))
        elif (failure.case.op, failure.case.dtype) == (result.op, result.dtype):
            parts.append(_smallest("Smallest case of this fault", failure, backend))
    classes = f"rank {result.rank} {result.level.lower()}"
    rank = f' <span class="{classes}">{result.rank}</span>' * bool(result.rank)
    return (
        f'<details class="example" id="{escape(anchor(result.cell))}"><summary>'
        f"<code>{text(result.op)}</code> in {text(result.dtype)}{rank}</summary>"
        f"{''.join(parts)}{confirmed}</details>"
    )


def _worst(example: Example, backend: Backend) -> str:
    case = example.case
    return (
        f"<p><b>Worst case</b>, <code>{text(case.function)}</code> with x of shape {case.shape}: "
        f"{text(example.message)}</p>{_replay(example, backend)}"
    )


def _smallest(title: str, failure: Failure, backend: Backend) -> str:
    case = failure.case
    inputs = {"call": f"{case.function}, {case.dtype}, shape {case.shape}"} | failure.inputs
    rows = "".join(
        f"<dt>{text(name)}</dt><dd><code>{text(value)}</code></dd>"
        for name, value in inputs.items()
        if value
    )
    return (
        f'<p><b>{title}:</b> {text(failure.message)}</p><dl class="facts">{rows}</dl>'
        f"{got_and_wanted.table(failure)}{_replay(failure, backend)}"
    )


def _replay(case: Example | Failure, backend: Backend) -> str:
    command = replay_command(case, backend)
    return f'<div class="highlight"><pre>{escape(command)}</pre></div>' * bool(command)
