"""Running a target in worker processes."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from multiprocessing.context import BaseContext

from normspec.reports.report import Backend, Report, Settings
from normspec.running.isolated import Target
from normspec.running.lane import Lane
from normspec.running.processes import default_jobs
from normspec.running.run import Run
from normspec.text import printable

_GPU_JOBS = 2
"""Each process holds its own context on a GPU, and they share its memory."""

# The slowest operators go first, so that no worker is left with one at the end.
_SLOW = ("batch_norm", "group_norm", "instance_norm")


def run_in_workers(
    context: BaseContext,
    target: Target,
    settings: Settings,
    *,
    jobs: int | None,
    timeout: float,
    advance: Callable[[], object],
) -> Report:
    """Run a target. If that is interrupted, the report is marked incomplete."""
    run = Run(settings, advance)
    waiting = iter(sorted(run.units, key=lambda unit: unit.op not in _SLOW))
    number = min(jobs or default_jobs(), len(run.units))
    lanes = [Lane(context, target, settings, timeout) for _ in range(number)]

    def work(lane: Lane) -> None:
        for unit in waiting:
            run.run_unit(lane, unit)

    backend = Backend(printable(target.name), target.name, target.arrays or "", "unknown", {}, {})
    with ThreadPoolExecutor(number) as threads:
        try:
            # Hypothesis draws here while the first workers import the framework.
            described = threads.submit(lanes[0].describe)
            on_gpu = threads.submit(lanes[1].on_gpu) if number > 1 else None
            run.draw()
            backend = described.result()
            used = lanes[:_GPU_JOBS] if on_gpu and on_gpu.result() and not jobs else lanes
            working = [threads.submit(work, lane) for lane in used]
            for future in wait(working, return_when=FIRST_EXCEPTION).done:
                future.result()
        except KeyboardInterrupt:
            run.interrupted = True
        finally:
            for lane in lanes:
                lane.close()
    return run.report(backend)
