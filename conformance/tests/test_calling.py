"""What happens around a call: odd strides, global settings, memory, devices and tracebacks."""

import contextlib
import ctypes
import os
import random
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import normspec
import normspec_reference
from normspec.backend.session import Session
from normspec.backend.state import judging
from normspec.cases.geometry import plainest
from normspec.checks.procedures import refusal, values
from normspec_adapters import NotApplicable
from normspec_adapters.targets import load_target

PLAIN = plainest("rms_norm", "float32")
WORD = "formula.definition/op=rms_norm/dtype=float32/shape=1,2"


def rms_norm_with(before):
    def rms_norm(x, weight, *, eps):
        before(x)
        return normspec_reference.rms_norm(x, weight, axes=(-1,), eps=eps)

    return rms_norm


def quick(target, dtypes="float32", **options):
    return normspec.check(target, dtypes=dtypes, profile="quick", **options)


def failed(report):
    return {result.clause for result in report.blocking()}


@pytest.mark.parametrize(
    ("function", "array", "clause"),
    [
        ("rms_norm", 0, "memory.strides"),
        ("layer_norm", 1, "memory.parameter-strides"),
        ("batch_norm", 4, "memory.parameter-strides"),
        ("group_norm", "mask", "memory.mask-strides"),
        ("rms_norm_backward", 0, "memory.gradient-strides"),
        ("instance_norm_backward", 1, "memory.gradient-strides"),
    ],
)
def test_a_stride_past_32_bits_is_tried_in_the_quick_profile(function, array, clause):
    right = getattr(normspec_reference, function)

    def kernel(*arrays, **keywords):
        given = keywords[array] if array == "mask" else arrays[array]
        if given is not None and max(given.strides) // given.itemsize >= 2**31:
            raise OverflowError("a stride does not fit an int32")
        return right(*arrays, **keywords)

    kernel.__wrapped__ = right
    assert failed(quick({function: kernel}, "float16", clauses=clause)) == {clause}


@pytest.mark.parametrize("stride", [0, 7, 2**31, 2**32 + 64])
def test_a_single_row_gets_each_stride(stride):
    def before(x):
        # For a row of that very width, the stride is the usual one.
        is_single = x.shape[:-1] == (1,) and x.size != stride
        assert not is_single or x.strides[0] != stride * x.itemsize

    (failure,) = normspec.check(
        rms_norm_with(before), dtypes="float16", clauses="memory.strides"
    ).failures
    assert failure.case.shape[:-1] == (1,)
    assert "axis of size 1" in f"{failure.cause} {failure.condition}"


def flush():
    torch.set_flush_denormal(True)


def round_down():
    ctypes.CDLL(None).fesetround(0x400 if os.uname().machine == "x86_64" else 0x800000)


def explode(*_):
    raise RuntimeError("the backend's handler")


def settings():
    tiny, one = sys.float_info.min, float(len("1"))
    return (
        np.geterr(),
        np.geterrcall(),
        np.get_printoptions(),
        list(warnings.filters),
        Path.cwd(),
        (tiny / 2 > 0, one / 10),
    )


DISTURBANCES = {
    "seterr": lambda: np.seterr(all="raise"),
    "seterrcall": lambda: (np.seterrcall(explode), np.seterr(all="call")),
    "warnings": lambda: warnings.simplefilter("error"),
    "printing": lambda: np.set_printoptions(legacy="1.13", precision=1),
    "chdir": lambda: os.chdir("/"),
    "flush": flush,
    "rounding": round_down,
}


def observed(disturb, when):
    """The inputs that a slightly wrong kernel gets, its report, and the settings that it sees."""
    inputs, seen = [], []

    def rms_norm(x, weight, *, eps):
        if when == "call" and not seen:
            disturb()
        seen.append(settings())
        inputs.append(x.tobytes())
        with judging():  # so that its own results stay the same
            return normspec_reference.rms_norm(x, weight, axes=(-1,), eps=eps * 2)

    with judging():
        if when == "before":
            disturb()
        found = settings()
        report = quick(rms_norm, "float16", clauses=["eps.precision", "accuracy.range"])
        assert settings() == found
    shown = [(f.case, f.message, f.inputs, f.got, f.want, f.cause) for f in report.failures]
    assert shown
    return inputs, ([result.status for result in report.results], shown), seen


@pytest.fixture(scope="module")
def undisturbed():
    return observed(lambda: None, "call")


@pytest.mark.parametrize("when", ["before", "call"])
@pytest.mark.parametrize("name", DISTURBANCES)
def test_a_backends_settings_stay_its_own(undisturbed, name, when):
    inputs, report, seen = observed(DISTURBANCES[name], when)
    assert (inputs, report) == undisturbed[:2]
    assert seen[0] == seen[-1]
    # The caller's filters, such as pytest's, are never the backend's.
    assert seen[0] != undisturbed[2][0] or (name, when) == ("warnings", "before")


def test_the_global_random_generators_do_not_choose_the_cases(undisturbed):
    def reseed():
        random.seed(1)
        np.random.seed(1)

    assert observed(reseed, "call")[:2] == undisturbed[:2]


TOP = """import warnings
np.seterr(all="raise"); warnings.simplefilter("error"); os.chdir("/")"""
BEFORE = """assert np.geterr()["under"] == "raise" and os.getcwd() == "/"
assert warnings.filters[0][0] == "error"
with np.errstate(all="ignore"):
    return normspec_reference.rms_norm(x, weight, axes=(-1,), eps=eps)"""


def test_what_an_import_sets_reaches_only_the_backend(cli, kernel_file, tmp_path):
    path, found = kernel_file(BEFORE, top=f"import normspec_reference\n{TOP}"), settings()
    assert quick(path, "float16").passed
    assert settings() == found
    done = cli("run", path, "--dtype", "float16", "--profile", "quick", "--json", "report.json")
    assert done.returncode == 0, done.stdout
    assert cli("replay", path, WORD, "--script", "bug.py").returncode == 0
    assert {"report.json", "bug.py"} <= {each.name for each in tmp_path.iterdir()}


@contextlib.contextmanager
def default_dtype():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, default_dtype, lambda: torch.device("meta")]
)
def test_pytorchs_modes_do_not_change_the_verdict(mode):
    with mode():
        session = Session(load_target("torch"))
        outcome = values(session, PLAIN.but(dy="random", dtype="bfloat16", x_layout="padded"))
    assert (outcome.problems, set(outcome.outputs)) == ([], {"dx", "dweight", "y"})


def raising(error):
    raise error


EXHAUSTING = {
    "numpy": lambda: np.empty(2**59, "uint8"),
    "torch": lambda: torch.empty(2**59, dtype=torch.uint8),
    "cuda": lambda: raising(torch.OutOfMemoryError("Tried to allocate 2.00 GiB")),
    "jax": lambda: raising(RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 8 bytes")),
    "mlx": lambda: raising(RuntimeError("[malloc] Unable to allocate 8 bytes.")),
}


@pytest.mark.parametrize("name", EXHAUSTING)
def test_running_out_of_memory_is_no_answer(name, monkeypatch):
    session, released = Session(load_target(rms_norm_with(lambda _: EXHAUSTING[name]()))), []
    monkeypatch.setattr(session.adapter.library, "release", lambda: released.append(True))
    with pytest.raises(NotApplicable, match="too little memory"):
        values(session, PLAIN)
    assert released


def test_nor_is_it_a_refusal():
    def rms_norm(x, weight, *, eps):
        return x if eps > 0 else raising(MemoryError())

    with pytest.raises(NotApplicable, match="too little memory"):
        refusal(Session(load_target(rms_norm)), PLAIN.but(eps=-1.0))


def test_the_search_says_what_did_not_fit():
    report = quick(rms_norm_with(lambda x: x.shape[-1] > 4096 and raising(MemoryError())))
    assert report.passed
    assert any("too little memory" in line for line in report.coverage[0].left_out)


ON_A_SECOND_DEVICE = """import jax.numpy as jnp, normspec
def rms_norm(x, weight, *, eps):
    return jnp.zeros(x.shape, x.dtype)
word = "batch.empty/op=rms_norm/dtype=float32/shape=0,2"
assert normspec.replay(rms_norm, word, arrays="jax:cpu:1").passed"""


def test_jax_makes_new_arrays_on_the_chosen_device():
    env = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    done = subprocess.run([sys.executable, "-c", ON_A_SECOND_DEVICE], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_replay_shows_the_backends_frames_as_text(kernel_file):
    top = "def launch():\n    raise ValueError('bad \\x1b[2J grid\\nsecond line') from KeyError(3)"
    path = kernel_file("launch()", top=top)
    shown = repr(normspec.replay(path, WORD))
    frames = [line.split()[-1] for line in shown.splitlines() if line.startswith("  File")]
    assert frames == ["rms_norm", "launch"]
    assert f'File "{path}"' in shown
    assert "KeyError: 3" in shown
    assert "ValueError: bad \\x1b[2J grid\nsecond line" in shown


@pytest.mark.parametrize("fault", ["raises", "zeros"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_first_call_in_each_dtype_is_judged(fault, dtype):
    seen = set()

    def rms_norm(x, weight, *, eps):
        first = x.dtype == dtype and dtype not in seen
        seen.add(x.dtype.name)
        if first and fault == "raises":
            raise RuntimeError("not compiled yet")
        return normspec_reference.rms_norm(x, weight, axes=(-1,), eps=eps) * (not first)

    report = quick(rms_norm, ["float16", "float32"], clauses="formula.definition")
    assert [result.dtype for result in report.blocking()] == [dtype]
