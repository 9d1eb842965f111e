"""Running a target in worker processes."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from multiprocessing.context import BaseContext

from normspec.cases.case import Case
from normspec.cases.plan import EFFORTS
from normspec.results.records import Backend, Settings
from normspec.results.report import Report
from normspec.runner.isolated import Target
from normspec.runner.plan import Unit
from normspec.runner.processes import default_jobs
from normspec.runner.remote import RemoteWorker, Tainted
from normspec.runner.run import Run
from normspec.runner.worker import drawn
from normspec.text import printable
from normspec_adapters.operators import OPERATORS

_GPU_JOBS = 2
"""Each process holds its own context on a GPU, and they share its memory."""


def run_in_workers(
    context: BaseContext,
    target: Target,
    settings: Settings,
    *,
    jobs: int | None,
    timeout: float,
    progress: Callable[[int], object],
    earlier: Iterable[tuple[str, Case]],
) -> Report:
    """Run a target. If that is interrupted, the report is marked incomplete."""
    run = Run(settings, progress, earlier)
    # The slowest operators go first, so that no worker is left with one at the end.
    waiting = iter(sorted(run.units, key=lambda unit: OPERATORS[unit.op].takes("axes")))
    number = min(jobs or default_jobs(), len(run.units))
    tainted: dict[Unit, int] = {}
    workers = [RemoteWorker(context, target, settings, timeout, tainted) for _ in range(number)]

    def work(worker: RemoteWorker) -> None:
        for unit in waiting:
            due = [unit]
            while due:
                try:
                    run.run_unit(worker, due[-1])
                    due.pop()
                except Tainted as error:
                    due += [error.unit] * (error.unit not in due)

    backend = Backend(printable(target.name), target.name, target.arrays or "", "unknown", {}, {})
    with ThreadPoolExecutor(number) as threads:
        try:
            described = threads.submit(workers[0].describe)
            on_gpu = threads.submit(workers[1].on_gpu) if number > 1 else None
            if not EFFORTS[settings.profile].examples:
                # Workers then do without Hypothesis, which draws while they import the framework.
                run.draws = drawn(settings.seed)
            backend = described.result()
            used = workers[:_GPU_JOBS] if on_gpu and on_gpu.result() and not jobs else workers
            run.share_budget(workers[0].ops(), workers[0].dtypes(), len(used))
            working = [threads.submit(work, worker) for worker in used]
            for future in wait(working, return_when=FIRST_EXCEPTION).done:
                future.result()
        except InterruptedError:
            run.interrupted = True
        finally:
            for worker in workers:
                worker.close()
    return run.report(backend)
