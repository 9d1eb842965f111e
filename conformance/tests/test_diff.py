import pytest

from made_reports import HIDDEN, backend, command, failing, failure, report, result, saved
from normspec.results.records import Settings
from normspec_adapters.errors import SetupError

STEADY = result(clause="mask.output")


@pytest.fixture
def diff(tmp_path):
    def run(old, new):
        return command("diff", saved(tmp_path / "a.json", *old), saved(tmp_path / "b.json", *new))

    return run


def with_status(status, **fields):
    changing = {"not run": [], "partial": [result(declined=2)], "hidden": [HIDDEN]}
    return report(STEADY, *changing.get(status, [result(status)]), **fields)


@pytest.mark.parametrize(
    ("old", "new", "heading"),
    [
        ("pass", "fail", "Regressed"),
        ("pass", "error", "Regressed"),
        ("pass", "partial", "Regressed"),
        ("pass", "unsupported", "Regressed"),
        ("pass", "not applicable", "Regressed"),
        ("pass", "not run", "Regressed"),
        ("unsupported", "fail", "Regressed"),
        ("fail", "pass", "Mended"),
        ("error", "partial", "Mended"),
        ("fail", "unsupported", "Changed otherwise"),
        ("hidden", "fail", "Changed otherwise"),
        ("fail", "error", "Changed otherwise"),
        ("partial", "pass", "Changed otherwise"),
        ("unsupported", "pass", "Changed otherwise"),
    ],
)
def test_each_change(diff, old, new, heading):
    done = diff([with_status(old)], [with_status(new)])
    assert f"{heading}:\n    eps.value (MUST) {old} -> {new}: layer_norm in float32" in done.stdout
    assert done.exit_code == (heading == "Regressed")


def test_a_standing_failure_is_no_regression(diff):
    done = diff([with_status("fail")], [with_status("fail")])
    assert (done.exit_code, done.stdout) == (
        0,
        "kernel: 0 regressed, 0 mended, 2 results compared\n",
    )


def test_should_clauses_and_expected_failures_regress_too(diff):
    new = result("fail", "eps.zero", expected="known")
    assert diff([report(result("pass", "eps.zero"))], [report(new)]).exit_code == 1


def test_like_changes_share_a_line(diff):
    cells = [("layer_norm", "float16"), ("rms_norm", "float16"), ("batch_norm", "float32")]
    old, new = (report(*(result(s, op=o, dtype=d) for o, d in cells)) for s in ("pass", "fail"))
    assert ": layer_norm, rms_norm in float16; batch_norm in float32\n" in diff([old], [new]).stdout


def test_different_filters_compare_what_both_ran(diff):
    narrow = with_status("not run", settings=Settings(clauses=("mask",)))
    done = diff([with_status("pass")], [narrow])
    assert done.exit_code == 0
    assert "clauses: none -> mask" in done.stdout
    assert "Not compared: 1 pass -> not run" in done.stdout
    assert "Not compared: 1 not run -> fail" in diff([narrow], [with_status("fail")]).stdout


def test_another_seed_may_decline_other_cases(diff):
    reseeded = with_status("partial", settings=Settings(seed=1))
    assert diff([with_status("pass")], [reseeded]).exit_code == 0


def test_two_lone_backends_are_compared_whatever_their_names(diff):
    new = with_status("fail", backend=backend("new\x1b[2J", versions={"kernel": "1.3"}))
    done = diff([with_status("pass")], [new])
    assert done.exit_code == 1
    assert "kernel: 1.2 -> 1.3" in done.stdout
    assert "name: kernel -> new\\x1b[2J" in done.stdout


def test_several_backends_are_paired_by_name(diff):
    good, bad = with_status("pass", name="good"), with_status("fail", name="bad")
    assert diff([good, bad], [bad, good]).exit_code == 0
    assert diff([good], [bad, good]).exit_code == 0
    lost = diff([good, bad], [bad])
    assert lost.exit_code == 1
    assert "missing from the new file" in lost.stdout


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ([report(STEADY, spec_version="2.0")], "different spec versions"),
        ([report(STEADY, complete=False)], "cannot be ruled out"),
        ([report(result(op="rms_norm"), settings=Settings(ops=("rms_norm",)))], "shares no result"),
        ([report(name="a"), report(name="b")], "no backend in common"),
        ([report(), report()], "several backends called kernel"),
    ],
)
def test_what_cannot_be_compared_is_refused(diff, new, message):
    with pytest.raises(SetupError, match=message):
        diff([with_status("pass")], new)


WIDTH = failure(condition="the width is 1025")
FIXED = failure(kind="eps-fixed")
RESEEDED = {"settings": Settings(seed=1)}
UPGRADED = {"suite_version": "9.0.0"}


@pytest.mark.parametrize(
    ("old", "new", "fields", "regressed"),
    [
        ([WIDTH], [WIDTH, failure(condition="the width is over 5000")], {}, True),
        ([WIDTH], [failure(condition="the width is over 5000")], {}, True),
        ([WIDTH], [WIDTH, failure(condition="the width is over 5000")], RESEEDED, True),
        ([FIXED], [failure(kind="unbiased")], UPGRADED, True),
        ([failure(rank="crash")], [failure(rank="crash", symptom="death")], RESEEDED, True),
        ([failure(rank="imprecise")], [failure()], {}, True),
        ([failure()], [failure(rank="imprecise")], {}, False),
        ([WIDTH, FIXED], [FIXED], {}, False),
        ([WIDTH], [failure(condition="the width is 1,025")], RESEEDED, False),
        ([failure()], [FIXED], RESEEDED, False),
        ([WIDTH], [FIXED], UPGRADED, False),
        ([failure(rank=None)], [WIDTH, failure(rank="crash")], UPGRADED, False),
    ],
)
def test_a_new_fault_or_a_worse_rank_is_a_regression(diff, old, new, fields, regressed):
    assert diff([failing(*old)], [failing(*new, **fields)]).exit_code == regressed


def test_ranks_and_new_faults_are_named(diff):
    done = diff([failing(failure(rank="fragile"))], [failing(failure(rank="fragile"), FIXED)])
    assert "fail (fragile) -> fail (wrong), with a new fault [the text of eps-fixed]" in done.stdout
