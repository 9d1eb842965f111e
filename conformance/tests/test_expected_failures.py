"""Expected failures, and the files that reports and they are stored in."""

from pathlib import Path

import pytest

import normspec
from normspec.files import MAX_BYTES
from normspec.results.expected import load_expected
from normspec.vectors.answers import judge_outputs
from score import run
from zoo import FAULTY, HONEST

HEAD = 'format = "normspec-expected-failures"\nformat_version = 1\n'
ENTRY = '[[failure]]\nclause = "batch.empty"\nops = ["rms_norm"]\nreason = "no empty grids"\n'
RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def expecting(tmp_path):
    def check(text, kernel=FAULTY["empty-batch-raises"], **options):
        (tmp_path / "expected.toml").write_bytes(text.encode())
        options = {"ops": ["rms_norm"], "clauses": ["batch.empty"], "profile": "quick"} | options
        return run(kernel, expect=tmp_path / "expected.toml", **options)

    return check


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("batch.empty", " Batch.Empty").replace("rms_norm", "RMS_NORM"),
        lambda text: text.replace("batch.empty", "batch"),
    ],
)
def test_an_expected_failure_keeps_the_run_green_and_stays_a_failure(expecting, saved):
    report = expecting(saved(HEAD + ENTRY))
    assert report.passed
    assert {(r.status, r.expected) for r in report.results} == {("error", "no empty grids")}
    assert "expected   batch.empty: no empty grids" in repr(report)
    assert "expected: no empty grids" in report.details()


@pytest.mark.parametrize("narrowing", ['dtypes = ["float16"]', 'backends = ["other"]'])
def test_an_entry_covers_only_what_it_names(expecting, narrowing):
    assert expecting(HEAD + ENTRY + narrowing).exit_status() == 1


def test_a_stale_entry_fails_the_run_unless_part_of_it_was_not_run(expecting):
    report = expecting(HEAD + ENTRY, HONEST["pairwise"])
    assert report.exit_status() == 1
    assert "Stale expected failure: batch.empty rms_norm (no empty grids)" in repr(report)
    assert expecting(HEAD + ENTRY, HONEST["pairwise"], dtypes=["float32"]).passed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + ENTRY[:-5], "cut short"),
        (ENTRY, "its format is not"),
        (HEAD.replace("1", "3") + ENTRY, "newer format version 3"),
        (HEAD + ENTRY.replace("no empty grids", " "), "needs a reason"),
        (HEAD + ENTRY.replace("batch.empty", "batch.emtpy"), "Did you mean `batch.empty`"),
        (HEAD + ENTRY.replace("ops", "op"), "unknown field `op`"),
        (HEAD + ENTRY.replace("[[failure]]", "[[failures]]"), "unknown field `failures`"),
        (HEAD + "#" * 2**21, "too large"),
        (HEAD + "a = " + "[" * 100_000, "not a normspec"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(expecting, text, message):
    with pytest.raises(normspec.SetupError, match=message):
        expecting(text)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-20], "cut short"),
        (lambda data: b'{"tests": []}', "not a normspec report"),
        (lambda data: b"[" * 100_000, "not a normspec report"),
        (lambda data: b"\x80\x04\x95 a pickle", "not UTF-8"),
        (lambda data: data.replace(b'"format_version":1', b'"format_version":9'), "newer format"),
        (lambda data: data.replace(b'"pass"', b'"fine"'), "malformed"),
        (lambda data: data + b" " * MAX_BYTES, "too large"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(tmp_path, spoil, message):
    (tmp_path / "report.json").write_bytes(spoil((RELEASED / "1/report.json").read_bytes()))
    with pytest.raises(normspec.SetupError, match=message):
        normspec.load_reports(tmp_path / "report.json")


def test_files_of_format_1_open_whole(tmp_path):
    """The files under released/ are never regenerated."""
    (report,) = normspec.load_reports(RELEASED / "1/report.json")
    assert report.failures[0].cause.kind == "eps-fixed"
    normspec.save_reports([report], tmp_path / "again.json")
    assert normspec.load_reports(tmp_path / "again.json") == [report]
    assert load_expected(RELEASED / "1/expected.toml").apply(report).passed
    judged = judge_outputs(RELEASED / "1/vectors", RELEASED / "1/outputs", "", {})
    assert [(result.clause, result.status) for result in judged.results] == [("eps.zero", "pass")]
