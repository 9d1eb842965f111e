"""The search meets the code paths of a kernel, inside whatever the kernel takes."""

import os
import time
from functools import cache
from itertools import pairwise

import hypothesis
import numpy as np
import pytest
from hypothesis import configuration

import normspec
import normspec_reference as reference
from normspec.cases.cost import EAGER, Meter
from normspec.cases.factors.sizes import dimensions
from normspec.cases.geometry import extent, plainest
from normspec.cases.plan import EFFORTS, endless, plans
from normspec.cases.space import EVERYTHING
from normspec.checks.catalogue import CHECKS
from normspec.results.replay import encode
from normspec.runner import worker
from normspec.runner.omissions import Omissions
from normspec_adapters.operators import SIGNATURES
from zoo import FAULTY

pytestmark = pytest.mark.usefixtures("without_conditions")
STANDARD = EFFORTS["standard"]


@pytest.fixture(autouse=True)
def start_of_search(monkeypatch):
    """A smaller budget makes the same first calls, and these tests need no more."""
    monkeypatch.setitem(EFFORTS, "standard", STANDARD._replace(paths=1200))


def layer_norm(change=lambda y, **_: y, calls=None):
    """A right LayerNorm over the last axis, whose y then goes through `change`."""

    def layer_norm(x, weight, bias, *, eps):
        if calls is not None:
            calls.append(x)
        y = reference.layer_norm(x, weight, bias, axes=(-1,), eps=eps)
        rows, width = x.size // x.shape[-1], x.shape[-1]
        return change(y, x=x, weight=weight, bias=bias, rows=rows, width=width)

    return layer_norm


def zeros_when(condition):
    return layer_norm(lambda y, **call: y * (not condition(**call)))


def backward(op, change):
    """A right backward, whose gradients then go through `change`."""
    right = getattr(reference, f"{op}_backward")

    def wrong(dy, x, *arguments, **keywords):
        return change(*right(dy, x, *arguments, **keywords), x=x, dy=dy)

    wrong.__wrapped__ = right
    return {f"{op}_backward": wrong}


def check(target, **options):
    return normspec.check(target, **{"dtypes": "float32"} | options)


def failed(target, **options):
    return {result.clause for result in check(target, **options).blocking()}


def strided(array):
    return array is not None and not array.flags.c_contiguous


@pytest.mark.parametrize(
    "condition",
    [
        lambda bias, width, **_: bias is None and width > 4096,
        lambda x, width, **_: strided(x) and width == 768,
        lambda weight, width, **_: strided(weight) and width > 4096,
        lambda x, rows, width, **_: strided(x) and rows > 128 and width == 512,
    ],
)
@pytest.mark.usefixtures("until_caught")
def test_a_feature_is_crossed_with_each_size(condition):
    assert failed(zeros_when(condition))


@pytest.mark.parametrize(
    ("op", "wrong"),
    [
        ("layer_norm", lambda x: x.shape[-1] == 768 and x.size >= 512 * 768),
        ("group_norm", lambda x: len(x) > 1 and x[0].size >= 64 * 64 * x.shape[1] and x.ndim > 2),
    ],
)
@pytest.mark.usefixtures("until_caught")
def test_two_sizes_are_large_together(op, wrong):
    kernel = backward(op, lambda dx, *others, x, dy: (dx * (not wrong(x)), *others))
    assert "size.gradient" in failed(kernel)


def test_a_backend_that_compiles_gets_model_widths_and_every_clause_in_few_shapes():
    calls = []
    report = check(normspec.Adapter(name="", functions=[layer_norm(calls=calls)], compiles=True))
    assert {768, 1024, 4096} <= {x.shape[-1] for x in calls}
    assert len({x.shape for x in calls}) < 80
    eager = check(layer_norm())
    assert [r.status for r in report.results] == [r.status for r in eager.results]


@pytest.mark.parametrize("position", [1234, 5000, 9998])
@pytest.mark.usefixtures("until_caught")
def test_one_term_of_a_long_row_counts(position):
    def layer_norm(x, weight, bias, *, eps):
        wide = x.astype(np.float64)
        twice = np.concatenate([wide, wide[..., position : position + 1]], -1)
        mean = twice.sum(-1, keepdims=True) / x.shape[-1]
        variance = ((twice - mean) ** 2).sum(-1, keepdims=True) / x.shape[-1]
        if x.shape[-1] < 10_000:
            return reference.layer_norm(x, weight, bias, axes=(-1,), eps=eps)
        y = (wide - mean) / np.sqrt(variance + eps) * (1 if weight is None else weight)
        return (y + (0 if bias is None else bias)).astype(x.dtype)

    assert failed(layer_norm, clauses="size.widths")


@pytest.mark.parametrize("place", [2, 3])
@pytest.mark.usefixtures("until_caught")
def test_one_term_of_a_long_dbias_counts(place):
    def twice(dx, dweight, dbias, *, x, dy):
        if dbias is None or dbias.shape != x.shape[-1:] or x.size < 40_000 * dbias.size:
            return dx, dweight, dbias
        rows = dy.reshape(-1, dbias.size)
        return dx, dweight, dbias + np.nan_to_num(rows[len(rows) // place])

    right = backward("layer_norm", twice)["layer_norm_backward"]

    def layer_norm_backward(dy, x, weight, *, eps):
        return right(dy, x, weight, axes=(-1,), eps=eps)

    assert failed(layer_norm_backward, clauses="size.gradient", profile="standard")


@pytest.mark.parametrize("least", [2, 4097])
def test_a_weight_cached_by_its_address_is_found_stale(least):
    cache = {}

    def rms_norm(x, weight, *, eps):
        if weight is not None and weight.size >= least:
            weight = cache.setdefault(id(weight), (weight, weight.copy()))[1]
        return reference.rms_norm(x, weight, axes=(-1,), eps=eps)

    report = check(rms_norm)
    assert not report.passed
    assert "earlier-call" in {failure.cause.kind for failure in report.failures if failure.cause}


@pytest.mark.usefixtures("without_diagnosis")
def test_a_large_output_in_a_reused_buffer_is_found():
    buffers = {}

    def reusing(y, **_):
        if y.size < 100_000:
            return y
        buffer = buffers.setdefault(y.shape, y)
        buffer[...] = y
        return buffer

    assert failed(layer_norm(reusing)) == {"memory.fresh-output"}


def test_the_very_first_call_is_judged():
    calls = []
    assert failed(layer_norm(lambda y, **_: y * (len(calls) > 1), calls), profile="quick")


@pytest.mark.parametrize("profile", ["quick", "standard"])
@pytest.mark.usefixtures("until_caught")
def test_the_users_shape_meets_every_feature(profile):
    for feature in (lambda bias, **_: bias is None, lambda x, weight, **_: strided(weight)):
        kernel = zeros_when(lambda x, f=feature, **call: x.shape == (3, 777) and f(x=x, **call))
        assert failed(kernel, shapes=[(3, 777)], profile=profile)


@pytest.mark.parametrize("function", SIGNATURES)
def test_a_large_shape_meets_every_level(function):
    plain = plainest(function.removesuffix("_backward"), "bfloat16")
    plain = plain.but(dy="random" if function.endswith("backward") else "none")
    *_, plan = plans(plain, EVERYTHING, EFFORTS["quick"], [(64, 96, 40, 512)], seed=0)
    met = set()
    for row, _ in plan.rows(Meter(), endless([[0]], 0)):
        met |= row.items()
        plan.cover(row, row)
    features = (factor for factor in plan.space.features if factor.name != "first_distribution")
    levels = ((factor, *each) for factor in features for each in enumerate(factor.levels))
    assert met >= {(factor, at) for factor, at, level in levels if level.needs != "stage arrays"}


def test_a_wrong_output_is_reported_whatever_clause_was_asked_for():
    kernel = zeros_when(lambda x, width, **_: x.ndim == 3 and width == 2880)
    assert failed(kernel, shapes=[(2, 8, 2880)], clauses="size.any", profile="quick")


def image_norm(calls, wrong=lambda x: False):
    """It takes 4-D x alone, over axis 1, with no bias, and up to 2048 channels in eights."""

    def layer_norm(x, weight, bias, *, axes, eps):
        channels = x.shape[1] if x.ndim == 4 else 0
        takes = 0 < channels <= 2048 and channels % 8 == 0 and axes in ((1,), (-3,))
        calls.append(takes and bias is None)
        if not calls[-1]:
            raise normspec.Unsupported("no kernel for that")
        return reference.layer_norm(x, weight, None, axes=axes, eps=eps) * (not wrong(x))

    return layer_norm


LIMITS = normspec.Limits(ranks=[4], axes=[1], bias=False, max_width=2048, width_multiple=8)


@pytest.mark.parametrize("limits", [normspec.Limits(), LIMITS])
@pytest.mark.usefixtures("until_caught")
def test_a_backend_that_takes_little_is_searched_inside_that(limits):
    def adapter(*arguments):
        return normspec.Adapter(name="", functions=[image_norm(*arguments)], limits=limits)

    report = check(adapter(calls := []))
    (coverage,) = report.coverage
    assert report.passed
    assert sum(calls) > 300
    assert coverage.pairs > 0.8
    assert "no width over 2048: declined" in coverage.left_out
    assert "no width over 2048: declined" in repr(report)
    assert not check(adapter([], lambda x: x.shape[1] == 768 and strided(x))).passed
    assert all(calls) == (limits == LIMITS)


@pytest.mark.parametrize("limits", [normspec.Limits(), normspec.Limits(bias=False)])
@pytest.mark.parametrize("factor", [1, 0.5])
@pytest.mark.usefixtures("until_caught")
def test_a_layer_without_a_bias_has_its_gradients_judged(limits, factor):
    def layer_norm(x, weight, bias, *, eps):
        if bias is not None:
            assert limits.bias is None
            raise normspec.Unsupported("no bias")
        y = reference.layer_norm(x, weight, None, axes=(-1,), eps=eps)
        return y * factor + y.detach() * (1 - factor)

    adapter = normspec.Adapter(name="", functions=[layer_norm], arrays="torch", limits=limits)
    status = {r.clause: r.status for r in check(adapter, ops="layer_norm", profile="quick").results}
    assert status["gradient.input"] == ("pass" if factor == 1 else "fail")


@pytest.mark.parametrize("multiple", [8, 32])
def test_an_omission_names_the_limit_and_no_band_that_was_taken(multiple):
    limits = normspec.Limits(width_multiple=multiple)
    functions = [reference.layer_norm, reference.group_norm]
    report = check(normspec.Adapter(name="", functions=functions, limits=limits), profile="quick")
    for line in (line for coverage in report.coverage for line in coverage.left_out):
        sizes = [int(word.strip(":")) for word in line.split() if word.strip(":").isdigit()]
        assert "multiple" in line or not sizes or sizes[-1] % multiple, line
    assert "no multiple of" in repr(report)


def taking(takes, calls):
    def rms_norm(x, weight, *, eps):
        if not takes(x):
            raise normspec.Unsupported
        calls.append(x.shape)
        return reference.rms_norm(x, weight, axes=(-1,), eps=eps)

    return rms_norm


@pytest.mark.parametrize(
    ("takes", "widths", "omission"),
    [
        (lambda n: n in (768, 1024), {768, 1024}, "no width over 1024"),
        (lambda n: n.bit_count() == 1, {2048, 8192, 65536}, "not every width"),
        (lambda n: n % 64 == 0, {64, 192}, "no call where the width is no multiple of 32"),
        (lambda n: n > 512, {768}, "no call where the width is from 2 to 512"),
    ],
)
def test_one_width_is_not_declined_for_another(takes, widths, omission):
    report = check(taking(lambda x: takes(x.shape[-1]), calls := []), dtypes="float16")
    (coverage,) = report.coverage
    assert widths <= {shape[-1] for shape in calls}
    assert f"{omission}: declined" in coverage.left_out
    assert not [line for line in coverage.left_out if "rows" in line]


def test_one_rank_is_not_declined_for_another():
    report = check(taking(lambda x: x.ndim in (3, 4), calls := []), profile="quick")
    assert {len(shape) for shape in calls} == {3, 4}
    assert "3 axes" not in str(report.coverage)


def test_a_shape_that_is_taken_is_judged_and_replayed_as_it_is():
    kernel = taking(lambda x: x.shape[-1] in (1000, 1024), calls := [])
    assert check(kernel, shapes=[(8, 1000)], profile="quick").exit_status() == 0
    normspec.replay(kernel, "formula.definition/op=rms_norm/dtype=float32/shape=7,1000")
    assert calls[-1] == (7, 1000)


@pytest.mark.parametrize("limits", [{"ranks": 4}, {"max_width": 0}, {"bias": "no"}, {"axes": []}])
def test_a_mistyped_limit_is_refused(limits):
    with pytest.raises(normspec.SetupError, match=f"The limit `{next(iter(limits))}` must be"):
        normspec.Limits(**limits)


def test_each_seed_gives_other_sizes_and_the_same_seed_the_same():
    def shapes(seed):
        check(layer_norm(calls=(calls := [])), seed=seed, profile="quick")
        return {x.shape for x in calls}

    first, other = shapes(1), shapes(2)
    assert first == shapes(1)
    assert len(first - other) > len(first) / 2


def test_every_band_of_size_has_a_sequence_of_calls():
    calls = []
    check(layer_norm(calls=calls))
    again = [x for before, x in pairwise(calls) if x is before]
    assert {(x.shape[-1] - 1).bit_length() for x in again} >= set(range(6, 18))
    rows = [x.size // x.shape[-1] for x in again]
    assert all(any(low < n <= 8 * low for n in rows) for low in (1, 8, 64, 512, 4096, 16384))


def test_hypothesis_alone_finds_and_shrinks_a_fault(monkeypatch):
    monkeypatch.setattr(worker, "pinned_cases", lambda *_, **__: [])
    monkeypatch.setattr("normspec.runner.search.plans", lambda *_, **__: [])
    monkeypatch.setattr("normspec.diagnosis.investigate.shrink", lambda case, *_, **__: case)
    (failure,) = check(FAULTY["unbiased-variance"].functions).failures
    assert failure.case.size <= 4


def test_the_callers_hypothesis_is_left_alone(tmp_path, monkeypatch):
    def state():
        home = configuration.storage_directory(intent_to_write=False).path
        return home, hypothesis.settings.default

    monkeypatch.chdir(tmp_path)
    before = state()
    report = check(layer_norm(), seed=12345, dtypes="float64")
    assert (state(), os.listdir()) == (before, [])
    assert report.hypothesis_version == hypothesis.__version__


def test_a_budget_is_used_and_earlier_failures_come_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start, usual = time.monotonic(), check(layer_norm(), profile="quick")
    assert check(layer_norm(), profile="quick", budget="2s").cases > usual.cases
    assert time.monotonic() - start > 2

    kernel = zeros_when(lambda x, **_: x.shape == (3, 777))
    assert not failed(kernel, profile="quick", budget=0.01)
    assert failed(kernel, profile="quick", budget=0.01, shapes=[(3, 777)])
    assert failed(kernel, profile="quick", budget=0.01)
    # Once it passes, it is forgotten.
    assert not failed(layer_norm(), profile="quick", budget=0.01)
    assert not failed(kernel, profile="quick", budget=0.01)


@pytest.mark.parametrize("budget", ["soon", "-1", "10 days", "", "nan"])
def test_a_mistyped_budget_is_refused(budget):
    with pytest.raises(normspec.SetupError, match="A budget is a time such as"):
        check(layer_norm(), budget=budget)


def test_an_empty_batch_can_have_any_layout():
    case = plainest("rms_norm", "float32").but(shape=(0, 100), x_layout="reversed")
    assert normspec.replay("numpy", encode(CHECKS["batch.empty"].clause, case)).passed


def test_a_level_that_raises_takes_no_other_with_it():
    def layer_norm_backward(dy, x, weight, *, eps):
        assert x.size
        return reference.layer_norm_backward(dy, x, weight, axes=(-1,), eps=eps)

    report = normspec.check([layer_norm(), layer_norm_backward], dtypes="float32", profile="quick")
    left_out = [line for coverage in report.coverage for line in coverage.left_out]
    assert left_out == ["no further call where the batch is empty: such calls have failed"]


def test_each_band_that_is_left_out_keeps_its_own_reason():
    band, omissions = dimensions(plainest("rms_norm", "float32"))[1].band, Omissions()
    omissions.add({band: len(band.levels) - 2}, "declined")
    omissions.add({band: len(band.levels) - 1}, "too large")
    assert omissions.words() == ["no width over 32768: declined", "no width over 65536: too large"]


@cache
def planned(op):
    """The cases of a standard run's array of code paths, none of which is made."""
    plan, *_ = plans(plainest(op, "float32"), EVERYTHING, STANDARD, seed=0)
    meter, cases = Meter(), []
    for row, choices in plan.rows(meter, endless([range(0, 64, 3)], 0)):
        cases.append(case := plan.space.case(row, choices))
        meter.spent += EAGER.of(case.size, 0, extent(case)[0]) * (1 + len(case.steps))
        plan.cover(row, plan.space.row(case))
    return cases


@pytest.mark.parametrize("op", ["rms_norm", "group_norm"])
def test_some_calls_are_as_large_as_a_models(op):
    assert sum(case.size >= 2**20 for case in planned(op)) >= 10


@pytest.mark.parametrize(
    ("op", "on_path"),
    [
        ("rms_norm", lambda c: extent(c)[0] % 256 == 0 and extent(c)[1] > 1024),
        ("batch_norm", lambda c: c.shape[0] % 32 == 0 and c.mask != "none"),
        ("instance_norm", lambda c: extent(c)[1] % 256 == 0 and c.weight == "none"),
        ("instance_norm", lambda c: c.shape[c.channel_axis] > 4096 and c.bias == "none"),
        ("group_norm", lambda c: c.num_groups == 32 and extent(c)[1] > 2048 and len(c.shape) == 4),
        ("group_norm", lambda c: c.shape[c.channel_axis] > 32 * c.num_groups > 32),
    ],
)
def test_whole_tiles_and_many_channels_are_planned_for(op, on_path):
    assert sum(map(on_path, planned(op))) >= 3
