"""Running the scripts of the findings, and storing what they print."""

import io
import os
import runpy
import shutil
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from confirmed import FOLDER, Finding, findings
from environments import lacking_extra, record_with
from recorded import GPU_TARGETS

from normspec.files import write_atomically


def record(scripts: list[str], *, install: bool) -> int:
    """Record these scripts, or all, each in the environment of its first target."""
    named = {f"{Path(script).stem}.py" for script in scripts}
    if unknown := named - {finding.script for finding in findings()}:
        print(f"Not in findings.toml: {', '.join(sorted(unknown))}", file=sys.stderr)
        return 2
    by_extra = defaultdict(list)
    for finding in findings():
        if finding.script in named or not named:
            by_extra[lacking_extra(finding.targets[0]) if install else None].append(finding)
    status = record_here(by_extra.pop(None, []))
    for extra, its in by_extra.items():
        status = record_with(extra, ["--findings", *(each.script for each in its)]) or status
    return status


def record_here(chosen: list[Finding]) -> int:
    """A script that is skipped, or fails, keeps its stored output."""
    status = 0
    for family in dict.fromkeys(finding.family for finding in chosen):
        due = (finding for finding in chosen if finding.family == family)
        while not _record_until_one_fails(due):
            status = 2
    return status


def _record_until_one_fails(due: Iterator[Finding]) -> bool:
    """In a process of their own, since scripts change their framework's settings, and may die."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return all(_record(finding, pool) for finding in due)


def _record(finding: Finding, pool: ProcessPoolExecutor) -> bool:
    """False if the script could have run, and failed."""
    if all(map(_is_on_gpu, finding.targets)) and not shutil.which("nvidia-smi"):
        print(f"Skipped {finding.script}: there is no GPU")
        return True
    try:
        text = pool.submit(_output, FOLDER / finding.script).result()
    except ModuleNotFoundError as error:
        print(f"Skipped {finding.script}: {error}")
        return True
    except Exception as error:
        print(f"Not recorded: {finding.script} raised {error!r}", file=sys.stderr)
        return False
    finding.printed.parent.mkdir(exist_ok=True)
    write_atomically(finding.printed, text.encode())
    return True


def _is_on_gpu(target: str) -> bool:
    return target in GPU_TARGETS or target.endswith(":cuda")


def _output(script: Path) -> str:
    with redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(script), run_name="__main__")
    return output.getvalue().replace(sysconfig.get_path("purelib") + os.sep, "")
