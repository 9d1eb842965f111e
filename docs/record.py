"""Record the reports that the site and the README's table are generated from.

python docs/record.py [TARGET ...] [--gpu] [--here] [OPTIONS OF normspec run]
python docs/record.py --findings [SCRIPT ...] [--here]
python docs/record.py --defaults
python docs/record.py --readme [--check]

A CPU target that is not installed gets an environment of its own, unless --here or --gpu is given.
"""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from itertools import takewhile
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from normspec.files import write_atomically
from normspec.render.tables.markers import refresh
from normspec.render.tables.render import markdown
from normspec.results.storage import load_reports, save_reports
from normspec.runner.processes import default_jobs

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

import error_curve
import printed
import summaries
from confirmed import findings
from environments import lacking_extra, record_with
from porting import measure
from recorded import CPU_TARGETS, DOCS, GPU_TARGETS, curve_path, report_path

# They compile for seconds on each new kind of input: for minutes in each operator and dtype.
USUAL_OPTIONS = {"pallas": ["--profile", "quick"]}
USUAL_OPTIONS["torch-compile"] = [
    *("--profile", "quick", "--dtype", "float32", "--dtype", "bfloat16"),
    *("--op", "layer_norm", "--op", "group_norm"),
]
# OpenVINO compiles a model for each ε, and eager TensorFlow is slow on small calls.
USUAL_OPTIONS |= {
    target: ["--profile", "quick"] for target in ("openvino", "tensorflow", "tensorflow-fused")
}
# It takes minutes for each operator and dtype. Its other two layers call the same `layernorm`.
USUAL_OPTIONS["tinygrad"] = [
    *("--profile", "quick", "--dtype", "float32"),
    *("--op", "layer_norm", "--op", "rms_norm", "--op", "batch_norm"),
]
# The time goes to compiling and judging, so a large GPU can serve a worker on every core.
USUAL_OPTIONS |= {target: ["--giant", "--jobs", str(default_jobs())] for target in GPU_TARGETS}


def normspec(*arguments: str | Path) -> int:
    return subprocess.call([sys.executable, "-m", "normspec", *arguments])


def drop_local_paths(report: Path) -> None:
    """A framework's error may quote the path of its own source, which is of no use to others."""
    packages = msgspec.json.encode(sysconfig.get_path("purelib") + os.sep).strip(b'"')
    report.write_bytes(report.read_bytes().replace(packages, b""))


def record(target: str, options: list[str]) -> bool:
    """Replace a target's files, unless its run could not be made or was cut short."""
    # The curve has a process of its own, so that no framework's settings reach another.
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        measured = pool.submit(error_curve.measure, target)
        draft = Path(folder, "report.json")
        normspec("run", target, "--json", draft, *USUAL_OPTIONS.get(target, []), *options)
        if not draft.exists():
            return False
        drop_local_paths(draft)
        (report,) = load_reports(draft)
    if not report.complete:
        return False
    path = curve_path(target)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_reports([report], report_path(target))
    curve = measured.result()
    if curve is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, msgspec.json.encode(curve) + b"\n")
    return True


def record_and_confirm(target: str, options: list[str], *, install: bool) -> bool:
    """Record a target, and on a CPU the scripts of the findings that name it first."""
    if install and (extra := lacking_extra(target)):
        return record_with(extra, [target, *options]) == 0
    its = [each for each in findings() if each.targets[0] == target and target in CPU_TARGETS]
    return record(target, options) and printed.record_here(its) == 0


def refresh_readme(*, check: bool = False) -> int:
    table = markdown(summaries.headline_table())
    stale = refresh(DOCS.parent / "README.md", "markdown", lambda _: table, write=not check)
    if stale and check:
        print("The README's table is stale. Run: python docs/record.py --readme")
    return int(stale and check)


def main(arguments: list[str]) -> int:
    if "--help" in arguments:
        print(__doc__)
        return 0
    install = not {"--here", "--gpu"} & {*arguments}
    rest = [argument for argument in arguments if argument not in ("--findings", "--gpu", "--here")]
    if "--findings" in arguments:
        return printed.record(rest, install=install)
    if "--defaults" in arguments:
        measure.record()
        return 0
    if {"--readme", "--check"} & {*arguments}:
        return refresh_readme(check="--check" in arguments)
    named = list(takewhile(lambda argument: not argument.startswith("-"), rest))
    targets = [*named, *GPU_TARGETS] if "--gpu" in arguments else named or CPU_TARGETS
    options = rest[len(named) :]
    missed = [each for each in targets if not record_and_confirm(each, options, install=install)]
    status = refresh_readme()
    if missed:
        print(f"Not recorded in full: {', '.join(missed)}", file=sys.stderr)
    return 2 if missed else status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
