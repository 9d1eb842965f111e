"""`export --with` and `judge`, for fused kernels."""

import inspect
import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import normspec
from normspec.backend.offer import Offer
from normspec.runner.plan import make_settings
from normspec.vectors.answers import judge_outputs
from normspec.vectors.export import export
from normspec_adapters import Conventions
from normspec_adapters.operators import SAVED, SIGNATURES
from zoo import FAULTY_FUSED, HONEST_FUSED


def exported(folder, optional="", always="", *, without=("axes", "mask"), declared=(), **filters):
    filters = {"ops": ["rms_norm"], "dtypes": ["bfloat16"], "clauses": ["fused"]} | filters
    settings, offer = make_settings(profile="quick", **filters), Offer.parse([optional], [always])
    export(folder / "vectors", settings, Conventions().declare(dict(declared)), without, offer)
    return json.loads((folder / "vectors/manifest.json").read_text())


def by_name(functions, name, given):
    """What a program does with one file. A backward runs the forward for what that saves."""
    function, signature = functions[name], SIGNATURES[name]
    keywords = [*inspect.signature(function).parameters][len(signature.arrays) :]
    if {*SAVED} & {*keywords}:
        given = given | by_name(functions, name.removesuffix("_backward"), given)
    given = {"training": True, "momentum": 0.5} | given
    result = function(*map(given.get, signature.arrays), **{k: given.get(k) for k in keywords})
    result = result._asdict() if hasattr(result, "_asdict") else result
    if isinstance(result, dict):
        return result
    names = signature.outputs
    return dict(zip(names, result if isinstance(result, tuple) else [result], strict=False))


def judged(folder, manifest, functions, change=lambda outputs: outputs, **declared):
    (folder / "outputs").mkdir(exist_ok=True)
    for case in manifest["cases"]:
        path = folder / "outputs" / case["file"]
        if case["function"] not in functions:
            save_file({}, path, {"unsupported": "not written yet"})
            continue
        given = load_file(folder / "vectors" / case["file"]) | case["keywords"]
        outputs = change(by_name(functions, case["function"], given))
        save_file({n: np.array(a, order="C") for n, a in outputs.items() if a is not None}, path)
    return judge_outputs(folder / "vectors", folder / "outputs", "mine", declared)


def having(report, status):
    return {r.clause.removeprefix("fused.") for r in report.results if r.status == status}


STAGES = "bias,scale,shift,activation,gate"


@pytest.mark.parametrize(
    ("name", "optional", "always", "op", "clauses"),
    [
        (
            "unrounded-sum",
            f"residual,dsum,{STAGES},out_dtype,y_scale,heads",
            "",
            "rms_norm",
            "residual sum dsum statistics wide-statistics modulate activate gate gradient dtype "
            "quantise scale amax bias heads",
        ),
        ("unrounded-sum", "running", "", "instance_norm", "running"),
        ("float8-only", "", "residual,out_dtype=float8_e4m3fn", "rms_norm", "sum quantise scale"),
        ("scale-for-tensor", "", "out_dtype=int8", "layer_norm", "quantise scale amax"),
        ("reciprocal-scale", "residual", "out_dtype=int8,y_scale", "rms_norm", "quantise amax"),
        ("from-sum", "residual,dsum,gate,saved=sum,mean,rstd", "", "layer_norm", "saved dsum"),
        ("from-output", "residual,saved=y,rstd", "", "layer_norm", "saved"),
    ],
)
def test_honest_programs_pass(tmp_path, name, optional, always, op, clauses):
    manifest = exported(tmp_path, optional, always, ops=[op])
    report = judged(tmp_path, manifest, HONEST_FUSED[name].functions)
    assert not report.failures, report
    assert having(report, "pass") >= set(clauses.split())
    assert having(report, "not applicable") >= {"buffer", "strides"}


@pytest.mark.parametrize(
    ("name", "optional", "always"),
    [
        ("residual-dropped", "residual", ""),
        ("sum-stale", "", "residual"),
        ("dsum-through-norm", "dsum", "residual"),
        ("saved-mean-ignored", "saved", ""),
        ("no-saturation", "", "out_dtype=float8_e4m3fn,y_scale"),
        ("scale-rounded-down", "", "out_dtype=int8"),
        ("amax-after-scaling", "amax", "out_dtype=int8,y_scale"),
    ],
)
def test_a_fault_fails_its_clause(tmp_path, name, optional, always):
    kernel = FAULTY_FUSED[name]
    op, clauses = next(iter(kernel.functions)), [kernel.clause]
    manifest = exported(tmp_path, optional, always, ops=[op], clauses=clauses)
    report = judged(tmp_path, manifest, kernel.functions, **kernel.conventions)
    assert kernel.clause in {result.clause for result in report.results if result.failed}


def test_the_search_uses_just_what_is_offered(tmp_path):
    optional, always = "gate,activation=silu,gelu", "residual,out_dtype=int8,float32"
    manifest = exported(tmp_path, optional, always, without=["backward"], clauses=["size.any"])
    cases = manifest["cases"]
    names = [load_file(tmp_path / "vectors" / case["file"]).keys() for case in cases]
    assert {case["keywords"].get("activation") for case in cases} == {None, "silu", "gelu"}
    assert {case["keywords"]["out_dtype"] for case in cases} == {"int8", "float32"}
    assert {"gate" in each for each in names} == {True, False}
    assert all(
        {"x", "residual"} <= each <= {"x", "residual", "weight", "gate", "mask"} for each in names
    )
    assert manifest["format_version"] == 2


def test_a_plain_export_has_no_fused_case_but_further_outputs_are_judged(tmp_path):
    manifest = exported(tmp_path, clauses=["fused", "formula.definition"])
    assert manifest["format_version"] == 1
    assert {case["clause"] for case in manifest["cases"]} == {"formula.definition"}
    functions = HONEST_FUSED["unrounded-sum"].functions
    report = judged(tmp_path, manifest, functions)
    assert having(report, "pass") >= {"statistics", "amax"}
    assert having(report, "unsupported") >= {"residual", "gate", "quantise"}
    report = judged(tmp_path, manifest, functions, lambda o: o | {"rstd": 1 / o["rstd"]})
    assert having(report, "fail") == {"statistics"}
    report = judged(tmp_path, manifest, functions, lambda o: {"y": o["y"], "invstd": o["rstd"]})
    assert report.passed
    assert "Did you mean `rstd`?" in report.backend.hints[0]


@pytest.mark.parametrize(
    ("name", "order", "other"),
    [("rounds-once", "once", "before-weight"), ("rounds-before-weight", "before-weight", "once")],
)
def test_the_order_of_rounding_is_observed_and_held_to(tmp_path, name, order, other):
    manifest = exported(tmp_path, clauses=["formula.definition", "fused.rounding"])
    report = judged(tmp_path, manifest, HONEST_FUSED[name].functions, rounding=order)
    assert [each.rounding for each in report.support] == [order]
    assert "rounding" in having(report, "pass")
    report = judged(tmp_path, manifest, HONEST_FUSED[name].functions, rounding=other)
    assert having(report, "fail") == {"rounding"}


def test_an_output_that_is_misspelt_or_left_out_is_no_pass(tmp_path):
    manifest = exported(tmp_path, "residual,sum", clauses=["fused.sum"])
    functions = HONEST_FUSED["unrounded-sum"].functions
    with pytest.raises(normspec.SetupError, match=r"'residual_out'\. Did you mean `sum`"):
        judged(tmp_path, manifest, functions, lambda o: {"y": o["y"], "residual_out": o["sum"]})
    report = judged(tmp_path, manifest, functions, lambda o: {"y": o["y"]})
    assert "sum is missing" in report.failures[0].message


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("residuals", "Did you mean `residual`"),
        ("int8", "Write out_dtype=int8"),
        ("out_dtype=fp8", "Choose from: float16"),
        ("activation=silu,swish", "Choose from: .*gelu_tanh"),
        ("gate=before", "Write just gate"),
        ("y_scale", "nothing without `out_dtype`"),
        ("saved=sum", "nothing without `residual`"),
        ("out", "Files cannot show"),
        ("", "Name the program's with --with"),
    ],
)
def test_a_bad_offer_says_what_to_write(tmp_path, features, message):
    with pytest.raises(normspec.SetupError, match=message):
        exported(tmp_path, features)
