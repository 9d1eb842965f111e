"""Verdicts are printed, paths are explained, and no old report is taken for a new one."""

import errno
from pathlib import Path

import pytest

import normspec
from made_reports import command, failing, failure, saved
from normspec.results.records import Settings
from normspec.results.storage import ReportFile, save_file
from normspec_adapters.errors import SetupError

SHARD = Settings(shard=(1, 1))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved("r.json", failing(settings=SHARD))
    Path("loop").symlink_to("loop")


@pytest.mark.parametrize(("faults", "status"), [([], 2), ([failure()], 1)])
def test_the_verdict_is_printed_when_the_disk_is_full(monkeypatch, faults, status):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    saved("r.json", failing(*faults, settings=SHARD))
    monkeypatch.setattr(Path, "write_bytes", full)
    done = command("merge", "r.json", "--json", "all.json")
    assert (done.exit_code, "MUST" in done.stdout) == (status, True)
    assert "all.json cannot be written: No space left" in done.stderr


@pytest.mark.parametrize("path", ["n" * 300, "a\0b", "loop", "r.json/x"], ids=range(4))
@pytest.mark.parametrize(
    "words",
    [
        "run numpy --json {}",
        "run numpy --expect {}",
        "init {}/k.py",
        "replay numpy case --script {}",
        "export {}",
        "judge {} .",
        "judge . {}",
        "table {}",
        "table r.json --output {}",
        "table r.json --update {}",
        "badge r.json --output {}",
        "diff r.json {}",
        "merge r.json --json {}",
        "expect r.json --output {}",
    ],
)
def test_an_impossible_path_is_explained(words, path):
    with pytest.raises(SetupError, match=r"cannot be used|NUL"):
        command(*words.format(path).split())


@pytest.mark.parametrize("path", ["n" * 300, "a\0b", "loop"], ids=range(3))
def test_in_python_too(path):
    with pytest.raises(SetupError, match="cannot be used"):
        normspec.save_reports([failing()], path)
    with pytest.raises(SetupError, match="cannot be used"):
        normspec.check("numpy", expect=path)


@pytest.mark.parametrize(
    "words",
    [
        "run missing.py --json r.json",
        "run --no-such-option --json=r.json",
        "judge . . --json r.json",
        "merge absent.json --json r.json",
    ],
)
def test_a_run_that_cannot_be_made_leaves_no_report(cli, words):
    assert cli(*words.split()).returncode == 2
    assert not Path("r.json").exists()


def test_nothing_else_is_removed():
    Path("notes.json").write_text('{"format": "mine"}')
    before = Path("r.json").read_bytes()
    command("merge", "--json", "notes.json")
    command("merge", "--json", "r.json", "--help")
    with pytest.raises(SetupError, match="would be overwritten"):
        command("merge", "./r.json", "--json", "r.json")
    with pytest.raises(SetupError, match="among the inputs"):
        command("judge", ".", ".", "--json", "notes.json")
    assert Path("r.json").read_bytes() == before
    assert Path("notes.json").read_text() == '{"format": "mine"}'


@pytest.mark.parametrize("words", ["diff r.json new.json", "merge new.json --json all.json"])
def test_a_target_without_a_report_lets_nothing_pass(words):
    save_file(ReportFile(reports=[failing(settings=SHARD)], missing=["k.py"]), Path("new.json"))
    with pytest.raises(SetupError, match=r"no report of k\.py"):
        command(*words.split())
