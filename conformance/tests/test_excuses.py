"""An expected failure excuses the fault that was recorded, and no other."""

import tomllib

import pytest
from msgspec.structs import replace

import normspec
from made_reports import backend, command, failing, failure, saved
from normspec.results.entries import Entry
from normspec.results.expected import ExpectedFailures, load_expected
from normspec.results.merge import merge_reports
from normspec.results.records import Cause, Settings
from normspec_adapters.errors import SetupError

HEAD = 'format = "normspec-expected-failures"\nformat_version = 1\n'
KNOWN = failure("size.widths", condition="the width is 1025", error=0.02)
ZEROS = failure("size.widths", condition="the width is 5120 to 7168", error=1.0)
DEATH = failure("size.widths", rank="crash", symptom="death")


def excusing(run, *entries):
    return ExpectedFailures(
        failure=[Entry(**{"reason": "known"} | entry).checked() for entry in entries]
    ).apply(run)


@pytest.fixture
def written(tmp_path):
    def expect(*reports, options=()):
        path = saved(tmp_path / "report.json", *reports)
        assert command("expect", path, "--output", tmp_path / "e.toml", *options).exit_code == 0
        return load_expected(tmp_path / "e.toml")

    return expect


@pytest.mark.parametrize(
    ("new", "why"), [(ZEROS, "excuses one fault"), (DEATH, "does not name the symptom 'death'")]
)
def test_an_entry_that_names_no_fault_excuses_only_the_mildest(new, why):
    entries = {"clause": "size.widths"}, {"clause": "size"}
    assert excusing(failing(KNOWN), *entries).passed
    run = excusing(failing(new, KNOWN), *entries)
    assert run.exit_status() == 1
    assert [bool(each.excused) for each in run.failures] == [False, True]
    assert why in repr(run)


@pytest.mark.parametrize(
    ("entry", "clause", "symptom", "excused"),
    [
        ("batch.empty", "batch.empty", "exception", True),
        ("batch.empty", "batch.empty", "death", False),
        ("size", "size.widths", "exception", False),
        ("formula", "formula.definition", "exception", False),
        ("accuracy", "accuracy.range", "exception", False),
        ("gradient.input", "gradient.input", "exception", False),
        ("memory.surroundings", "memory.surroundings", "write", True),
        ("memory", "memory.surroundings", "write", False),
        ("memory.strides", "memory.strides", "write", False),
    ],
)
def test_a_crash_must_be_named_unless_its_clause_implies_it(entry, clause, symptom, excused):
    run = failing(failure(clause, rank="crash", symptom=symptom))
    assert excusing(run, {"clause": entry}).passed == excused
    assert excusing(run, {"clause": entry, "symptom": symptom}).passed


@pytest.mark.parametrize(
    ("message", "excused"), [("raised ValueError", True), ("crashed with SIGSEGV", False)]
)
def test_a_report_without_symptoms_still_shows_its_deaths(message, excused):
    run = failing(failure("batch.empty", rank="crash", message=message))
    run.failures = [replace(run.failures[0], rank=None, symptom=None)]
    assert excusing(run, {"clause": "batch.empty"}).passed == excused


def test_an_entry_can_stand_for_a_fault_under_every_clause():
    fixed = failure("eps.value", "accuracy.range", kind="eps-fixed")
    assert excusing(failing(fixed), {"cause": "eps-fixed"}).passed
    assert not excusing(failing(fixed, KNOWN), {"cause": "eps-fixed"}).passed
    assert excusing(failing(KNOWN), {"cause": "eps-fixed"}, {"clause": "size"}).stale


def test_fail_on_looks_only_at_what_is_not_excused():
    run = failing(DEATH, failure("size.widths", rank="imprecise"))
    run = excusing(run, {"clause": "size", "symptom": "death"})
    assert (run.exit_status(), run.exit_status(fail_on="wrong")) == (1, 0)


def test_merging_keeps_what_each_shard_excused():
    def shard(index, dtype):
        faults = (failure(kind=kind, dtype=dtype) for kind in ("old", "new"))
        run = failing(*faults, settings=Settings(shard=(index, 2)))
        return excusing(replace(run, results=run.results[index - 1 :]), {"cause": "old"})

    (whole,) = merge_reports([shard(1, "float16"), shard(2, "float32")])
    assert {f.cause.kind: len(f.excused) for f in whole.failures} == {"old": 2, "new": 0}


@pytest.mark.parametrize(
    ("later", "why"),
    [
        ([ZEROS], "is for the condition"),
        ([KNOWN, ZEROS], "is for the condition"),
        ([KNOWN, DEATH], "is for the cause"),
        ([replace(KNOWN, symptom="death")], "does not name the symptom"),
        ([replace(KNOWN, rank="crash")], "allows the rank 'wrong' at worst"),
    ],
)
def test_written_entries_are_narrow(written, later, why):
    expected = written(failing(KNOWN))
    assert expected.apply(failing(replace(KNOWN, rank="fragile"))).passed
    run = expected.apply(failing(*later))
    assert run.blocking()
    assert why in " ".join(repr(run).split())


def test_written_entries_excuse_every_fault_of_their_reports(written):
    twins = [failure("size.any", error=error) for error in (0.1, 0.2)]
    other = failing(ZEROS, backend=replace(backend("other"), target="other.py"))
    runs = failing(KNOWN, ZEROS, DEATH, *twins, failure("eps.zero")), other
    assert all(map(written(*runs).apply, runs))
    assert written(*runs).apply(runs[0]).exit_status(strict=True) == 1
    assert written(*runs, options=["--strict"]).apply(runs[0]).exit_status(strict=True) == 0
    assert len(written(*runs).failure) == 7


def test_a_real_run_passes_with_its_entries_and_not_with_a_new_fault(written, kernel_file):
    def check(after, **options):
        shapes = [(2, 1025), (2, 6000)]
        path = kernel_file("n = x.shape[-1]", after)
        return normspec.check(
            path, dtypes="float32", clauses="size", shapes=shapes, profile="quick", **options
        )

    expected = written(run := check("y * (n != 1025)"))
    assert (run.passed, expected.apply(run).passed) == (False, True)
    assert expected.apply(check("y * (n != 1025) * (not 5120 <= n <= 7168)")).blocking()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_what_people_wrote_is_kept(written, tmp_path, newline):
    theirs = '# ours\n[[failure]]\nclause = "size"  # since May\nreason = "a tail"'
    (tmp_path / "e.toml").write_bytes((HEAD + theirs).replace("\n", newline).encode())
    run = failing(KNOWN, DEATH)
    assert written(run).apply(run).passed
    text = (tmp_path / "e.toml").read_bytes().decode()
    assert text.startswith((HEAD.replace("1", "2") + theirs + "\n").replace("\n", newline))
    stale = command(
        "expect", saved(tmp_path / "r.json", failing()), "--output", tmp_path / "e.toml"
    )
    assert "Added 0 entries" in stale.stdout
    assert (tmp_path / "e.toml").read_bytes().decode() == text


@pytest.mark.parametrize(
    "text", ["my notes", HEAD + 'failure = [{clause = "eps.zero", reason = "inline"}]']
)
def test_a_file_that_cannot_take_entries_is_left_alone(written, tmp_path, text):
    (tmp_path / "e.toml").write_text(text)
    with pytest.raises(SetupError):
        written(failing(KNOWN))
    assert (tmp_path / "e.toml").read_text() == text


def test_any_text_survives_the_file(written, tmp_path):
    text = '"""\'\'\' \\" \\\n[[failure]]\r\x00\x1b[2J\x7f\u202e😀 #' + "a." * 500
    run = failing(failure(cause=Cause("k", text), condition=text), backend=backend(text))
    assert written(run).apply(run).passed
    printed = command("expect", tmp_path / "report.json").stdout
    assert tomllib.loads(printed)["failure"][0]["condition"] == text
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "line", ["{0}a = 1", "[{0}a]", "x = {{{0}a = 1}}", 'x = """"a""""\n{0}a = "b"', '"#".{0}a = 1']
)
@pytest.mark.parametrize("part", ["a.", '"a" . '])
def test_a_key_of_very_many_parts_is_refused(tmp_path, line, part):
    (tmp_path / "e.toml").write_text(HEAD + line.format(part * (400_000 // len(part))))
    with pytest.raises(SetupError, match="over the limit of 100 dots"):
        load_expected(tmp_path / "e.toml")
