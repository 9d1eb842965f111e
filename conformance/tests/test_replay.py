"""A failure can be repeated by its command, and by a script without normspec."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import normspec
from normspec.cases.case import Case
from normspec.render.scripts.script import write_script
from normspec.results.replay import decode, encode, replay_command
from normspec.runner.rerun import Recorder, read_case, rerun
from normspec_adapters.targets import load_target
from score import one_dtype
from shortcuts import quick_first
from zoo import FAULTY, MISS_A_SHOULD

# Runs a script as if normspec were not installed.
WITHOUT_NORMSPEC = """import runpy, sys
sys.modules.update(dict.fromkeys(["normspec", "normspec_adapters"]))
runpy.run_path(sys.argv[1])"""

MENDED = """from functools import partial
for name, function in HONEST["careful"].functions.items():
    usual = {"axes": (-1,)} if name.startswith(("layer", "rms")) else {"channel_axis": 1}
    globals()[name] = partial(function, **usual)"""


def run_script(path):
    command = [sys.executable, "-c", WITHOUT_NORMSPEC, path]
    return subprocess.run(command, capture_output=True, text=True, cwd="/")


def script_of(target, word, path, **options):
    session, (check, case) = Recorder(load_target(target, **options)), read_case(word)
    outcome, result = rerun(session, check, case)
    path.write_text(write_script(session, str(target), check, outcome))
    return result


def test_a_case_survives_being_written_as_a_word():
    case = Case("batch_norm", "bfloat16", (0, 3), channel_axis=-1, training=False, scale=3e19)
    assert decode(encode("batch.empty", case)) == ("batch.empty", case)
    assert shlex.quote(encode("batch.empty", case)) == encode("batch.empty", case)


def test_the_printed_command_fails_until_the_kernel_is_mended(cli, kernel_file, tmp_path):
    path = kernel_file("eps = 1e-6", name="my kernel's.py")
    options = ("--dtype", "float32", "--clause", "eps.value", "--profile", "quick")
    output = cli("run", path.name, *options).stdout
    line, _worst = (line for line in output.splitlines() if "normspec replay" in line)
    words = shlex.split(line)[1:]
    assert cli(*words, "--script", "bug.py").returncode == 1
    assert "AssertionError: y: got" in run_script(tmp_path / "bug.py").stderr
    kernel_file(name=path.name)
    assert cli(*words).returncode == run_script(tmp_path / "bug.py").returncode == 0


def test_a_crash_leaves_a_script_too(cli, kernel_file, tmp_path):
    word = "formula.definition/op=rms_norm/dtype=float32/shape=1,2"
    crashed = cli("replay", kernel_file("os.abort()"), word, "--script", "bug.py").returncode
    assert run_script(tmp_path / "bug.py").returncode == crashed < 0


def test_python_objects_are_replayed_from_python():
    backend = FAULTY["undeclared-one-plus"].functions
    report = normspec.check(backend, dtypes="float32", clauses="formula.def", profile="quick")
    command = replay_command(report.failures[0], report.backend)
    assert not eval(command, {"normspec": normspec, "backend": backend}).passed


@pytest.mark.parametrize(
    "name",
    [
        "contiguous-only", "one-block-only", "truncates", "squeezes-batch-of-one",
        "returns-float32",
        "undeclared-old-momentum", "hidden-step-counter", "multiplies-by-mask", "bias-in-padding",
        "dy-strides-ignored", "centres-in-place", "zeroes-past-the-end", "reuses-output-buffer",
        "empty-batch-raises", "max-swallows-nan", "accepts-negative-eps", "rounds-by-batch-size",
        "inexact-constant-group", "overflows-accumulator",
    ],
)  # fmt: skip
@pytest.mark.usefixtures("without_conditions")
def test_a_script_fails_on_the_fault_and_passes_without_it(tmp_path, name):
    kernel, target = (FAULTY | MISS_A_SHOULD)[name], tmp_path / "target.py"
    top = f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\nfrom zoo import *\n"
    target.write_text(f"{top}globals().update((FAULTY | MISS_A_SHOULD)[{name!r}].functions)")
    options = {"dtypes": one_dtype(kernel), "clauses": kernel.clause}
    reports = quick_first(normspec.check, target, **options)
    failure = next(failure for report in reports for failure in report.failures)
    assert not script_of(target, encode(failure.check, failure.case), tmp_path / "bug.py").passed
    last_line = run_script(tmp_path / "bug.py").stderr.splitlines()[-1]
    assert failure.message.removeprefix("raised ") == last_line or "AssertionError" in last_line
    target.write_text(top + MENDED)
    assert run_script(tmp_path / "bug.py").stdout.endswith("pass\n")


@pytest.mark.parametrize(
    ("target", "case", "fails"),
    [
        ("torch", "op=batch_norm/dtype=bfloat16/shape=2,8/data=offset/offset=100/seed=1", True),
        ("torch", "op=batch_norm/dtype=float32/shape=1,2,1,3/dy=random/dy_layout=transposed", True),
        (
            "torch",
            "op=batch_norm/dtype=float32/shape=4,2/mask_layout=stepped/x_layout=stepped",
            False,
        ),
        ("flax", "op=layer_norm/dtype=float32/shape=4,2/data=offset/offset=1e4", True),
        ("flax", "op=group_norm/dtype=float64/shape=2,4,3/dy=random/mask=lengths", False),
        ("jax", "op=layer_norm/dtype=float32/shape=2,4/dy=random", False),
        ("keras", "op=layer_norm/dtype=float32/shape=2,4", False),
        ("equinox", "op=rms_norm/dtype=float32/shape=2,4", False),
        ("mlx", "op=rms_norm/dtype=bfloat16/shape=2,4/x_layout=stepped", False),
        ("onnxruntime", "op=layer_norm/dtype=float16/shape=2,4", False),
    ],
)
@pytest.mark.slow
def test_a_script_for_a_framework_spells_out_its_adapter(tmp_path, target, case, fails):
    result = script_of(target, f"formula.definition/{case}", tmp_path / "bug.py")
    done = run_script(tmp_path / "bug.py")
    assert result.passed != fails
    assert "AssertionError" in done.stderr if fails else done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "word",
    [
        "eps.value",
        "no.such/op=rms_norm/dtype=float32/shape=2",
        "eps.value/op=rms_norm/dtype=int8/shape=2",
        "eps.value/op=rms_norm/dtype=float32/shape=2/colour=red",
        "eps.value/op=rms_norm/dtype=float32/shape=2/axes=5",
        "eps.value/op=rms_norm/dtype=float32/shape=99999,99999",
        "memory.surroundings/op=rms_norm/dtype=float32/shape=2/seed=-1",
        "eps.negative/op=rms_norm/dtype=float32/shape=2/eps=-1/scale=0",
    ],
)
def test_a_mangled_case_is_refused(word):
    with pytest.raises(normspec.SetupError):
        normspec.replay("numpy", word)


def test_an_invalid_call_that_damaged_the_process_can_be_replayed():
    def group_norm(x, weight, bias, *, num_groups, eps):
        return x

    case = "memory.surroundings/op=group_norm/dtype=float32/shape=2,4,8/num_groups=3/seed=1"
    assert "should have raised" in str(normspec.replay(group_norm, case))
