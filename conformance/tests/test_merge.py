import pytest

from made_reports import backend, command, report, result, saved
from normspec.results.merge import merge_reports
from normspec.results.records import Settings
from normspec.results.storage import load_reports
from normspec_adapters.errors import SetupError


def shard(index, *results, count=2, seed=0, **fields):
    return report(*results, settings=Settings(shard=(index, count), seed=seed), **fields)


def test_results_come_in_the_order_of_a_whole_run():
    whole = [
        result(clause="formula.definition", op="batch_norm"),
        result(op="layer_norm", dtype="float16"),
        result(op="layer_norm", dtype="bfloat16"),
        result(op="batch_norm"),
    ]
    (merged,) = merge_reports([shard(2, *whole[1::2]), shard(1, *whole[::2])])
    assert merged == report(*whole, seconds=2.0)


def test_stale_only_if_stale_in_every_shard():
    (merged,) = merge_reports([shard(1, stale=["eps", "mask"]), shard(2, stale=["mask", "size"])])
    assert merged.stale == ["mask"]


def test_each_backend_is_merged_on_its_own():
    shards = [shard(index, name=name) for index in (1, 2) for name in "ab"]
    assert [merged.backend.name for merged in merge_reports(shards)] == ["a", "b"]
    with pytest.raises(SetupError, match="Cannot merge b: missing shard 2/2"):
        merge_reports(shards[:3])


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([], "missing shard 2/2"),
        ([shard(2, name="another")], "missing shard 2/2"),
        ([shard(2), shard(2)], "shard 2/2 is given 2 times"),
        ([shard(3)], "no such shard as 3/2"),
        ([report()], "not a shard"),
        ([shard(2, complete=False)], "shard 2/2 is incomplete"),
        ([shard(2, result())], "both judged eps.value for layer_norm in float32"),
        ([shard(2, count=3)], "differ in the number of shards: 2 and 3"),
        ([shard(2, seed=1)], "differ in seed: 0 and 1"),
        ([shard(2, spec_version="2.0")], "differ in spec version"),
        ([shard(2, suite_version="1.0.1")], "differ in suite version"),
        ([shard(2, backend=backend(device="cuda"))], "differ in device: cpu and cuda"),
        ([shard(2, backend=backend(versions={"kernel": "1.3"}))], "differ in versions"),
        ([shard(2, backend=backend(conventions={"momentum": "old"}))], "differ in conventions"),
    ],
)
def test_gaps_and_mismatches_are_refused(others, message):
    with pytest.raises(SetupError, match=message):
        merge_reports([shard(1, result()), *others])


def test_an_absurd_count_is_refused_at_once():
    with pytest.raises(SetupError, match=r"missing shard 2/1000000000000, .*…"):
        merge_reports([shard(1, count=10**12)])


@pytest.mark.parametrize(
    ("status", "clause", "options", "exit_code"),
    [
        ("pass", "eps.value", [], 0),
        ("fail", "eps.value", [], 1),
        ("fail", "eps.zero", [], 0),
        ("fail", "eps.zero", ["--strict"], 1),
        ("unsupported", "eps.value", [], 2),
    ],
)
def test_it_exits_as_the_whole_run_would(tmp_path, status, clause, options, exit_code):
    first = saved(tmp_path / "1.json", shard(1, result("unsupported", op="rms_norm")))
    second = saved(tmp_path / "2.json", shard(2, result(status, clause)))
    done = command("merge", first, second, "--json", tmp_path / "all.json", *options)
    assert done.exit_code == exit_code
    assert len(load_reports(tmp_path / "all.json")[0].results) == 2
