"""`export` and `judge`."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import normspec
from normspec.runner.plan import make_settings
from normspec.vectors.answers import judge_outputs
from normspec.vectors.export import export
from normspec_adapters import Conventions
from normspec_adapters.operators import SIGNATURES
from zoo import FAULTY, HONEST


def exported(folder, *, conventions=(), without=(), **filters):
    declared = Conventions().declare(dict(conventions))
    export(folder / "vectors", make_settings(profile="quick", **filters), declared, without)
    return json.loads((folder / "vectors/manifest.json").read_text())["cases"]


def answer(folder, cases, kernel):
    """What another program does, knowing only the documented fields."""
    (folder / "outputs").mkdir(exist_ok=True)
    for case in cases:
        arrays, signature = (
            load_file(folder / "vectors" / case["file"]),
            SIGNATURES[case["function"]],
        )
        if case["function"] not in kernel.functions:
            save_file({}, folder / "outputs" / case["file"], {"unsupported": "not written yet"})
            continue
        keywords = case["keywords"] | ({"mask": arrays["mask"]} if "mask" in arrays else {})
        result = kernel.functions[case["function"]](*map(arrays.get, signature.arrays), **keywords)
        named = zip(
            signature.outputs, result if isinstance(result, tuple) else [result], strict=True
        )
        save_file({n: a for n, a in named if a is not None}, folder / "outputs" / case["file"])


def judged(folder, **declared):
    return judge_outputs(folder / "vectors", folder / "outputs", "mine", declared)


@pytest.mark.parametrize("name", ["pairwise", "flax-conventions"])
def test_correct_outputs_pass(tmp_path, name):
    kernel = HONEST[name]
    options = {"ops": ["batch_norm"], "dtypes": ["bfloat16"], "conventions": kernel.conventions}
    answer(tmp_path, exported(tmp_path, **options), kernel)
    report = judged(tmp_path)
    status = {result.clause: result.status for result in report.results}
    assert report.passed, report
    assert status["gradient.mask"] == status["mask.padding"] == status["running.update"] == "pass"
    assert status["memory.strides"] == status["batch.bitwise"] == "not applicable"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("fixed-eps", "eps-fixed"),
        ("unbiased-variance", "unbiased-variance"),
        ("undeclared-old-momentum", "convention"),
    ],
)
def test_wrong_outputs_fail_with_their_cause(tmp_path, name, kind):
    kernel, without = FAULTY[name], ["axes", "channel_axis", "mask"]
    cases = exported(tmp_path, ops=list(kernel.functions), dtypes=["float32"], without=without)
    for case in cases:
        case["keywords"] = {k: v for k, v in case["keywords"].items() if k in _taken(kernel)}
    answer(tmp_path, cases, kernel)
    report = judged(tmp_path)
    assert {failure.cause.kind for failure in report.failures if failure.cause} - {"overflow"} == {
        kind
    }
    assert not report.passed
    assert {r.status for r in report.results if r.area == "mask"} == {"unsupported"}


def _taken(kernel):
    return next(iter(kernel.functions.values())).__signature__.parameters


@pytest.fixture
def small(tmp_path):
    cases = exported(tmp_path, ops=["rms_norm"], dtypes=["float32"], clauses=["eps.value"])
    answer(tmp_path, cases, HONEST["pairwise"])
    assert judged(tmp_path).passed
    return cases[-1]["file"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-3]), "cut short"),
        (lambda path: path.write_bytes(b"\x80\x04pickle."), "not a safetensors file"),
        (lambda path: path.write_bytes(bytes(10**7)), "too large"),
        (lambda path: save_file({"out": np.zeros(1)}, path), "has no y"),
        (lambda path: save_file({"y": np.zeros(1, "float32")}, path), "has shape"),
        (lambda path: save_file({}, path, {"error": "launch failed"}), "launch failed"),
    ],
)
def test_one_bad_output_is_never_a_pass(tmp_path, small, spoil, message):
    spoil(tmp_path / "outputs" / small)
    report = judged(tmp_path)
    assert report.exit_status() == 1
    assert message in report.failures[0].message


def test_the_inputs_are_not_outputs(tmp_path, small):
    shutil.copytree(tmp_path / "vectors", tmp_path / "outputs", dirs_exist_ok=True)
    assert not judged(tmp_path).passed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version":1', '"format_version":2', "newer format"),
        ("normspec-vectors", "other", "not a normspec manifest"),
        ("}]}", "", "cut short"),
        ('"total":', '"total":1', "no longer lists"),
        ("000000.safetensors", "../x.safetensors", "malformed"),
        ('"clause":"eps.value"', '"clause":"eps.other"', "unknown or invalid case"),
        ('"shape":[4,16]', '"shape":[4,17]', "does not hold the inputs"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, small, old, new, message):
    path = tmp_path / "vectors/manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(normspec.SetupError, match=message):
        judged(tmp_path)


def test_a_truncated_vector_is_refused_and_nothing_is_overwritten(tmp_path, small):
    (tmp_path / "vectors" / small).write_bytes(b"\x08")
    with pytest.raises(normspec.SetupError, match="cut short"):
        judged(tmp_path)
    with pytest.raises(normspec.SetupError, match="not empty"):
        exported(tmp_path, clauses=["eps.value"])
