"""Scripts, starters and strategies for fused kernels."""

import inspect
import runpy
import sys
from contextlib import suppress
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings

import normspec
from normspec.cases.geometry import plainest
from normspec.checks.catalogue import CHECKS
from normspec.render.scripts.script import write_script
from normspec.render.starter import starter
from normspec.results.replay import encode
from normspec.runner.rerun import Recorder, read_case, rerun
from normspec.strategies import calls
from normspec_adapters.targets import load_target
from zoo import FAULTY_FUSED, HONEST_FUSED, MISS_A_SHOULD

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[*HealthCheck],
)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Replay a case, and give a function that runs its script on any functions."""

    def write(functions, word, **options):
        session, (check, case) = Recorder(load_target(functions, **options)), read_case(word)
        assert encode(check.clause, case) == word
        outcome, result = rerun(session, check, case)
        (tmp_path / "bug.py").write_text(write_script(session, "mine:functions", check, outcome))

        def run(others):
            monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(functions=others))
            return runpy.run_path(tmp_path / "bug.py")

        return result, run

    monkeypatch.setattr(sys, "path", [*sys.path])
    return write


FAULTS = FAULTY_FUSED | {"narrow-statistics": MISS_A_SHOULD["narrow-statistics"]}


@pytest.mark.parametrize("name", FAULTS)
def test_a_script_fails_on_the_fault_and_passes_without_it(scripted, name):
    kernel, result = FAULTS[name], True
    plain = plainest(next(iter(kernel.functions)), kernel.dtypes[0])
    for seed, case in product(range(9), CHECKS[kernel.clause].pinned(plain)):
        with suppress(normspec.SetupError):  # It lacks a feature of that case.
            word = encode(kernel.clause, case.but(seed=seed))
            result, run = scripted(kernel.functions, word, conventions=kernel.conventions)
        if not result:
            break
    assert not result
    with pytest.raises(AssertionError):
        run(kernel.functions)
    run(kernel.mended)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("in-place-throughout", "steps=overwrite,new-arrays/residual=random/gate=random"),
        ("in-place", "dy=random/residual=random/dsum=random"),
        ("out-only", "mask=lengths/out_layout=inset"),
        ("from-output", "dy=random"),
        ("required-keywords", "dy=random/activation=gelu"),
        ("power-of-two-scale", "out_dtype=float8_e5m2"),
        ("int8-away-from-zero", "data=zeros/out_dtype=int8"),
    ],
)
def test_a_script_passes_an_honest_kernel(scripted, name, case):
    kernel, word = HONEST_FUSED[name], f"size.any/op=rms_norm/dtype=bfloat16/shape=3,40/{case}"
    result, run = scripted(kernel.functions, word, conventions=kernel.conventions)
    assert result
    assert run(kernel.functions)["outputs"]


def test_a_script_admits_other_scales_than_it_was_written_with(scripted):
    word = "fused.scale/op=rms_norm/dtype=float32/shape=3,200/data=spiky/out_dtype=float8_e4m3fn"
    _, run = scripted(HONEST_FUSED["scale-for-block"].functions, word)

    def with_scale(style, factor):
        def rms_norm(x, weight, *, gate, **keywords):
            outputs = HONEST_FUSED[style].functions["rms_norm"](x, weight, **keywords)
            return outputs | {"y_scale": outputs["y_scale"] * factor}

        return {"rms_norm": rms_norm}

    assert run(with_scale("scale-for-tensor", 1))["outputs"]["y_scale"].shape == ()
    with pytest.raises(AssertionError, match="y: got"):
        run(with_scale("scale-for-tensor", 1.5))


def test_a_script_sends_dsum_through_autodiff(scripted):
    def adding(stored):
        def rms_norm(x, weight, *, eps, residual):
            z = residual.add_(x)
            y = z * (z.square().mean(-1, keepdim=True) + eps).rsqrt() * weight
            return {"y": y, "sum": stored(z)}

        return {"rms_norm": rms_norm}

    word = "fused.dsum/op=rms_norm/dtype=float32/shape=2,4/dy=random/residual=exact/dsum=random"
    cut = adding(lambda z: z.detach())
    result, run = scripted(cut, word, arrays="torch", conventions={"overwrites": "residual"})
    assert not result
    with pytest.raises(AssertionError, match="dx: got"):
        run(cut)
    run(adding(lambda z: z))


@pytest.mark.parametrize(
    "fields",
    ["gate=yes", "out_dtype=fp8", "saved=variance", "borrows=", "out_layout=broadcast-copy"],
)
def test_a_mangled_fused_case_is_refused(fields):
    with pytest.raises(normspec.SetupError, match="not a case"):
        read_case(f"fused.gate/op=rms_norm/dtype=float32/shape=2/{fields}")


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_the_fused_starter_passes(tmp_path, arrays):
    (tmp_path / "kernels.py").write_text(starter(arrays, "normspec run", fused=True))
    clauses = [f"fused.{each}" for each in ("sum", "statistics", "gate", "scale")]
    report = normspec.check(
        tmp_path / "kernels.py",
        arrays=arrays,
        dtypes="bfloat16",
        ops="rms_norm",
        clauses=clauses,
        profile="quick",
    )
    assert {result.status for result in report.results} == {"pass"}


def rms_norm(x, weight, *, eps, residual, out_dtype, gate=None): ...


@SEEDED
@given(calls(rms_norm, dtypes="float16", features="out_dtype=int8,float32", max_elements=64))
def test_calls_have_what_a_function_insists_on(call):
    inspect.signature(rms_norm).bind(*call.arrays, **call.keywords)
    assert call.keywords["residual"].shape == call.arrays[0].shape
    assert call.keywords["out_dtype"] in ("int8", "float32")


def test_calls_of_a_name_are_plain_unless_features_are_asked_for():
    first = settings(SEEDED, phases=[Phase.generate])
    assert find(calls("rms_norm"), bool, settings=first).keywords.keys() == {"axes", "eps", "mask"}
    gated = calls("rms_norm_backward", features=["gate"], max_elements=16)
    call = find(gated, lambda call: call.keywords["gate"] is not None, settings=first)
    assert isinstance(call.keywords["gate"], np.ndarray)


def test_the_forwards_outputs_cannot_be_drawn():
    def rms_norm_backward(dy, x, weight, *, eps, rstd): ...

    with pytest.raises(normspec.SetupError, match="needs the forward's `rstd`"):
        calls(rms_norm_backward)
