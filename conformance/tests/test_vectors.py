"""`export` and `judge`."""

import json
import os
import shutil

import numpy as np
import pytest
from safetensors import safe_open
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


def answer(folder, cases, kernel, spoil=None, *, echo=False):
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
        result = spoil(result) if spoil else result
        named = zip(
            signature.outputs, result if isinstance(result, tuple) else [result], strict=True
        )
        with safe_open(folder / "vectors" / case["file"], "numpy") as file:
            notes = {"case_id": file.metadata()["case_id"]} if echo else None
        tensors = {name: np.ascontiguousarray(a) for name, a in named if a is not None}
        save_file(tensors, folder / "outputs" / case["file"], notes)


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
        ('"format_version":1', '"format_version":3', "newer format"),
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


RIGHT = HONEST["pairwise"]
RMS = {"ops": ["rms_norm"], "dtypes": ["float32"], "without": ["backward", "axes", "mask"]}
SOME = RMS | {"clauses": ["formula", "affine", "axes", "size.widths", "gradient"]}
FEW = RMS | {"clauses": ["eps.value"]}


def other_export(folder, options, *, aged=False, echo=False):
    """Leave the right outputs of one export, for a later one to find."""
    answer(folder, exported(folder, **options), RIGHT, echo=echo)
    shutil.rmtree(folder / "vectors")
    # As old as a stale folder, or as new as one that was copied in afterwards.
    for path in (folder / "outputs").iterdir():
        os.utime(path, (2**30 if aged else 2**32,) * 2)


@pytest.mark.parametrize(
    ("theirs", "ours", "aged", "sign"),
    [
        (RMS | {"seed": 12345}, RMS, False, "fit other calls"),
        (SOME | {"without": ["forward"]}, SOME, False, "fit other calls"),
        (FEW | {"ops": ["group_norm"]}, FEW, False, "an export with --op group_norm"),
        (FEW | {"seed": 7}, FEW, False, "an export with .* --seed 7"),
        (FEW | {"ops": ["layer_norm"]}, FEW, False, "an export with --op layer_norm"),
        (FEW | {"dtypes": ["float16"]}, FEW, False, "an export with .* --dtype float16"),
        (FEW, FEW | {"seed": 12345}, False, "an export with .* --seed 0"),
        (FEW | {"seed": 12345}, FEW, True, "older than their inputs"),
        (RMS | {"clauses": ["eps"]}, FEW, False, "the manifest lacks 000004.safetensors and"),
        (RMS | {"clauses": ["size.widths"]}, FEW, False, "fit other calls"),
    ],
)
def test_outputs_of_another_export_are_refused(tmp_path, theirs, ours, aged, sign):
    other_export(tmp_path, theirs, aged=aged)
    exported(tmp_path, **ours)
    with pytest.raises(normspec.SetupError, match=f"do not belong together: .*{sign}"):
        judged(tmp_path)


@pytest.mark.parametrize("echo", [False, True])
def test_a_stale_folder_is_refused_until_all_of_it_is_written_over(tmp_path, echo):
    other_export(tmp_path, SOME | {"seed": 12345}, aged=not echo, echo=echo)
    cases = exported(tmp_path, **FEW)
    answer(tmp_path, cases[:-1], RIGHT, echo=echo)
    with pytest.raises(normspec.SetupError, match=f"belong together: .* in {cases[-1]['file']} "):
        judged(tmp_path)
    answer(tmp_path, cases, RIGHT, echo=echo)
    assert judged(tmp_path).passed


def test_the_same_export_made_again_has_the_same_ids(tmp_path):
    other_export(tmp_path, FEW, aged=True, echo=True)
    exported(tmp_path, **FEW)
    assert judged(tmp_path).passed


def noise(y):
    return np.random.default_rng(y.size).normal(size=y.shape).astype(y.dtype)


VERY_WRONG = {
    "zeros": np.zeros_like,
    "nan": lambda y: y * np.nan,
    "negated": np.negative,
    "reversed": np.flip,
    "transposed": np.transpose,
    "flat": np.ravel,
    "reduced": lambda y: y.sum(-1, keepdims=True),
    "cut short": lambda y: y[..., :-1],
    "padded": lambda y: np.pad(y, 3),
    "float64": lambda y: y.astype(np.float64),
    "noise": noise,
}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    return folder, exported(folder, **SOME)


@pytest.mark.parametrize("name", VERY_WRONG)
def test_a_very_wrong_kernel_is_not_taken_for_another_export(many, name):
    folder, cases = many
    answer(folder, cases, RIGHT, VERY_WRONG[name])
    assert judged(folder).exit_status() == 1


@pytest.mark.parametrize(("name", "echo"), [("zeros", False), ("reversed", False), ("noise", True)])
def test_nor_in_a_folder_that_looks_stale(tmp_path, name, echo):
    answer(tmp_path, exported(tmp_path, **FEW), RIGHT, VERY_WRONG[name], echo=echo)
    shutil.copy(tmp_path / "outputs/000000.safetensors", tmp_path / "outputs/000900.safetensors")
    for path in (tmp_path / "outputs").iterdir():
        os.utime(path, (2**30, 2**30))
    assert judged(tmp_path).exit_status() == 1


def test_a_wrong_output_counts_whatever_the_export_was_filtered_by(tmp_path):
    cases = exported(tmp_path, **RMS, shapes=[(2, 8, 2880)], clauses=["size"])
    answer(tmp_path, cases, RIGHT, lambda y: 2 * y if (y.ndim, y.shape[-1]) == (3, 2880) else y)
    report = judged(tmp_path)
    assert report.exit_status() == 1
    assert {failure.case.shape[-1] for failure in report.failures} == {2880}
