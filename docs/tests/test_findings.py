"""Every failure of a real backend is confirmed without normspec, and none changes unnoticed."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

import normspec
from normspec_adapters.backends import BUILTINS

DOCS = Path(__file__).parents[1]
FINDINGS = tomllib.loads((DOCS / "findings/findings.toml").read_text(encoding="utf-8"))["finding"]
REPORTS = [normspec.load_reports(path)[0] for path in DOCS.glob("results/*.json")]
RECORDED = {report.backend.target: report for report in REPORTS}

# The part of each recorded run that is made again. A function gets the same cases in a dtype
# whatever else is selected, so the two can be compared. Backends that compile each shape get only
# clauses that need no search.
PINNED = "--clause formula.constant-group --clause eps.inside-sqrt --clause accuracy.huge"
LIVE = {
    "torch": "--dtype float16 --op layer_norm",
    "onnxruntime": "--dtype float32 --op group_norm",
    "onnxruntime-skip": "--dtype float32 --op rms_norm",
    "mlx": "--dtype float16 --op rms_norm --profile quick",
    "numpy": "--dtype float32 --op batch_norm",
    "jax": f"--dtype float16 --op layer_norm --clause eps.precision {PINNED}",
    "flax": f"--dtype float64 --op batch_norm --clause mask.empty-group {PINNED}",
    "flax-stable": f"--dtype float64 --op layer_norm {PINNED}",
    "equinox": f"--dtype float16 --op batch_norm {PINNED}",
    "keras": f"--dtype float32 --op batch_norm --clause mask.one-value {PINNED}",
    "reference-torch": f"--dtype float16 --op group_norm {PINNED}",
    "reference-strict": f"--dtype float64 --op instance_norm {PINNED}",
}

# The kinds of fault that were known before the suite was written: target, area, operator, dtype.
KNOWN = [
    ("flax", "accuracy.offset", "layer_norm", "float32"),
    ("jax", "accuracy.offset", "layer_norm", "float32"),
    ("jax", "accuracy.range", "layer_norm", "float16"),
    ("onnxruntime", "accuracy.offset", "group_norm", "float32"),
    ("torch", "accuracy.offset", "batch_norm", "float16"),
    ("torch", "accuracy.offset", "instance_norm", "float16"),
    *(
        (target, "accuracy.huge", "layer_norm", "float32")
        for target in ("torch", "flax", "onnxruntime")
    ),
    ("torch", "formula.constant-group", "batch_norm", "float32"),
    ("torch", "eps.precision", "batch_norm", "float16"),
    ("flax", "gradient.mask", "batch_norm", "float32"),
    ("flax", "mask.running", "batch_norm", "float32"),
    ("keras", "mask.one-value", "batch_norm", "float32"),
    ("torch", "batch.single-value", "group_norm", "float32"),
    *(
        (target, "batch.empty", "batch_norm", "float32")
        for target in ("flax", "keras", "onnxruntime")
    ),
]


def covered(finding, cells):
    return {
        cell
        for cell in cells
        for cover in finding["covers"]
        if cell.clause == cover["clause"]
        and cell.op in cover.get("ops", [cell.op])
        and cell.dtype in cover.get("dtypes", [cell.dtype])
    }


def failing(report):
    return {result.cell for result in report.results if result.failed}


def findings_of(target):
    return [each for each in FINDINGS if target in each["targets"] and "default" not in each]


def unexplained(target, cells):
    return cells.difference(*(covered(finding, cells) for finding in findings_of(target)))


@pytest.mark.parametrize("target", LIVE)
@pytest.mark.slow
def test_a_fresh_run_finds_the_findings_and_nothing_else(target, tmp_path):
    # One worker, since each would import the framework for itself.
    options = ["--json", "report.json", "--jobs", "1", *LIVE[target].split()]
    command = [sys.executable, "-m", "normspec", "run", target, *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (report,) = normspec.load_reports(tmp_path / "report.json")
    assert report.complete
    progress = r"normspec: (\S+ \d+% after|waiting for) .*\n"
    assert re.sub(progress, "", done.stderr) == ""
    now, before = failing(report), failing(RECORDED[target]) & {r.cell for r in report.results}
    # Which kernel runs, and so which bits come out, depends on the processor.
    assert {cell for cell in unexplained(target, now) if cell.clause != "batch.bitwise"} == set()
    gone = [f["script"] for f in findings_of(target) if covered(f, before) and not covered(f, now)]
    assert [script for script in gone if "bitwise" not in script] == []


@pytest.mark.parametrize("target", sorted(RECORDED))
def test_every_published_failure_has_a_finding_and_every_finding_a_failure(target):
    cells = failing(RECORDED[target])
    assert unexplained(target, cells) == set()
    assert [f["script"] for f in findings_of(target) if not covered(f, cells)] == []


@pytest.mark.parametrize(("target", "clause", "op", "dtype"), KNOWN)
def test_the_known_faults_are_found(target, clause, op, dtype):
    assert (clause, op, dtype) in failing(RECORDED[target])


@pytest.mark.parametrize("target", ["torch", "flax"])
def test_weak_arithmetic_does_not_spill_into_axes(target):
    axes = [r for r in RECORDED[target].results if r.area == "axes" and r.level == "MUST"]
    assert (
        {"pass"} <= {result.status for result in axes} <= {"pass", "unsupported", "not applicable"}
    )


@pytest.mark.parametrize(
    "target", ["numpy", "reference-fused", "reference-torch", "reference-jax", "reference-strict"]
)
def test_the_reference_passes_every_must(target):
    assert RECORDED[target].passed


def test_every_script_is_listed_once_and_uses_no_part_of_the_suite():
    scripts = sorted(DOCS.glob("findings/*.py"))
    assert [script.name for script in scripts] == sorted(f["script"] for f in FINDINGS)
    for script in scripts:
        assert "normspec" not in script.read_text(encoding="utf-8").replace(
            "normspec_reference", ""
        )


@pytest.mark.parametrize("family", sorted({f["script"].partition("_")[0] for f in FINDINGS}))
@pytest.mark.slow
def test_the_scripts_still_show_their_faults(family):
    for package in BUILTINS[family].needs if family in BUILTINS else ():
        if find_spec(package) is None:
            pytest.skip(f"{package} is not installed")
    if family == "tinygrad" and not shutil.which(os.environ.get("CC", "clang")):
        pytest.skip("clang is not installed")
    if family == "cuda" and not shutil.which("nvidia-smi"):
        pytest.skip("there is no GPU")
    # A process for each framework, since they change its global settings.
    scripts = [p for p in sorted(DOCS.glob(f"findings/{family}_*.py")) if "bitwise" not in p.name]
    code = "import runpy, sys\nfor path in sys.argv[1:]: runpy.run_path(path)"
    done = subprocess.run([sys.executable, "-c", code, *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
