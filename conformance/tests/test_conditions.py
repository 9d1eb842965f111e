"""The condition of a failure is whole and true, and each fault gets one failure with its rank."""

import numpy as np
import pytest

import normspec
import normspec_reference as reference
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import DEFINITION, blame_gravest
from normspec.diagnosis.conditions.features import either
from normspec_adapters.targets import load_target


def faults(functions, **options):
    options = {"dtypes": "float32", "profile": "quick"} | options
    report = normspec.check(functions, **options)
    blocking = {result.cell for result in report.blocking()}
    return [failure for failure in report.failures if blocking.intersection(failure.cells)]


def rms_norm_times(factor):
    """A kernel whose y is multiplied by what `factor` makes of x and the weight."""

    def rms_norm(x, weight, *, eps):
        y = reference.rms_norm(x, weight, axes=(-1,), eps=eps)
        return (y * factor(x, weight)).astype(x.dtype)

    return rms_norm


@pytest.mark.parametrize(
    ("is_wrong", "text"),
    [
        (lambda x, w: x.shape[-1] > 16384, "passes up to width 16384 and fails from 16385"),
        (lambda x, w: x.shape[-1] == 768, "fails only when the width is 768"),
        (lambda x, w: 700 <= x.shape[-1] <= 5000, "fails only when the width is from 700 to 5000"),
        (lambda x, w: x.shape[-1] % 128 == 0, "fails only when the width is a multiple of 128"),
        (lambda x, w: x.shape[-1].bit_count() > 1, "fails only when the width is no power of 2"),
        (lambda x, w: x.size > 30_000, "fails only when the number of elements is over 30000"),
        (
            lambda x, w: x.shape[-1] > 100 and x.shape[-1] % 8 and x.ndim == 3,
            "fails only when x has 3 axes and the width is over 100 and no multiple of 8",
        ),
        (
            lambda x, w: w is None and x.shape[-1] > 4096,
            "fails only when weight is None and the width is over 4096",
        ),
    ],
)
def test_the_whole_condition_is_found(is_wrong, text):
    (failure,) = faults(
        rms_norm_times(lambda x, weight: not is_wrong(x, weight)), shapes=[(2, 2, 333)]
    )
    assert (failure.cause.text, failure.rank) == (text, "wrong")
    assert failure.pattern.text == "y is zero throughout"


def test_a_mode_and_a_size_are_both_named():
    def batch_norm(x, weight, bias, mean, var, *, training, momentum, eps):
        keywords = {"channel_axis": 1, "training": training, "momentum": momentum, "eps": eps}
        y, *running = reference.batch_norm(x, weight, bias, mean, var, **keywords)
        return y * (training or x.shape[1] <= 2048), *running

    (failure,) = faults(batch_norm)
    assert failure.condition == "BatchNorm is in inference and the number of channels is over 2048"


def test_a_size_is_told_from_one_that_goes_with_it():
    def group_norm(x, weight, bias, *, num_groups, eps):
        y = reference.group_norm(x, weight, bias, num_groups=num_groups, eps=eps)
        is_wrong = x.shape[1] // num_groups % 4 and len(x) * num_groups % 8 and len(x) > 20
        return y * (not is_wrong)

    (failure,) = faults(group_norm)
    assert failure.condition == (
        "batch size × num_groups is no multiple of 8, the batch size is over 20, "
        "and the number of channels a group is no multiple of 4"
    )


def rms_norm_backward_times(dx_is_right, dweight_is_right):
    def rms_norm_backward(dy, x, weight, *, eps):
        dx, dweight = reference.rms_norm_backward(dy, x, weight, axes=(-1,), eps=eps)
        return dx * dx_is_right(x), None if weight is None else dweight * dweight_is_right(x)

    return rms_norm_backward


def test_a_term_that_holds_of_one_output_alone_is_not_said_of_the_call():
    kernel = rms_norm_backward_times(
        lambda x: x.shape[-1] <= 64 or x.ndim != 2, lambda x: x.shape[-1] <= 64
    )
    assert [(each.lead, each.condition) for each in faults(kernel)] == [
        ("fails only when", "the width is over 64")
    ]


def test_a_term_stays_if_the_other_output_is_wrong_only_now_and_then_without_it():
    kernel = rms_norm_backward_times(
        lambda x: x.shape[-1] <= 64 or x.ndim != 2,
        lambda x: x.shape[-1] <= 64 or x.ndim not in (2, 3),
    )
    said = [(each.lead, each.condition) for each in faults(kernel)]
    assert ("fails when", "x has 2 axes and the width is over 64") in said


def test_a_fault_of_another_output_everywhere_takes_no_condition_away():
    kernel = rms_norm_backward_times(lambda x: x.shape[-1] <= 64, lambda x: False)
    said = {(each.lead, each.condition) for each in faults(kernel)}
    assert said == {("fails when", "the width is over 64"), ("fails when", "")}


def test_height_and_width_are_not_mistaken_on_square_images():
    def instance_norm(x, weight, bias, *, eps):
        y = reference.instance_norm(x, weight, bias, channel_axis=1, eps=eps)
        return y.swapaxes(2, 3) if x.ndim == 4 and x.shape[2] == x.shape[3] > 6 else y

    (failure,) = faults(instance_norm)
    assert failure.condition == "x is a batch of square images and the spatial size is over 36"
    assert failure.case.shape[2:] == (7, 7)


def test_exact_zeros_in_dy_meet_the_sizes():
    def rms_norm_backward(dy, x, weight, *, eps):
        dx, dweight = reference.rms_norm_backward(dy, x, weight, axes=(-1,), eps=eps)
        return dx * ((dy != 0) | (x.shape[-1] <= 2048)), dweight

    (failure,) = faults(rms_norm_backward)
    assert failure.condition == "dy holds exact zeros and the width is over 2048"


def test_exact_zeros_in_x_meet_the_sizes():
    def layer_norm(x, weight, bias, *, eps):
        y = reference.layer_norm(x, weight, bias, axes=(-1,), eps=eps)
        return y * ((x != 0) | ~x.any(-1, keepdims=True) | (x.shape[-1] <= 512))

    (failure,) = faults(layer_norm)
    assert failure.condition == "x holds exact zeros and the width is over 512"


def test_a_kernel_of_one_rank_is_told_of_the_calls_that_it_got():
    def batch_norm(x, weight, bias, mean, var, *, training, momentum, eps):
        keywords = {"channel_axis": 1, "training": training, "momentum": momentum, "eps": eps}
        y, mean, var = reference.batch_norm(x, weight, bias, mean, var, **keywords)
        is_wrong = training and mean is not None and (len(x) == 0 or len(x) > 1024)
        return y, mean + 1 if is_wrong else mean, var

    adapter = normspec.Adapter(
        name="2-D", functions=[batch_norm], limits=normspec.Limits(ranks=[2])
    )
    report = normspec.check(adapter, dtypes="float32", profile="quick")
    assert {failure.condition.partition(" and")[0] for failure in report.failures} == {
        "the batch is empty",
        "the batch size is over 1024",
    }
    examples = [each.worst for each in report.failures] + [r.example for r in report.blocking()]
    assert {len(each.case.shape) for each in examples} == {2}


def test_a_slight_error_is_ranked_on_the_real_values_that_magnify_it():
    def batch_norm(x, weight, bias, mean, var, *, training, momentum, eps):
        eps += 1e-3 * (x.shape == (1, 7) and not training)
        keywords = {"channel_axis": 1, "training": training, "momentum": momentum, "eps": eps}
        return reference.batch_norm(x, weight, bias, mean, var, **keywords)

    session = Session(load_target(batch_norm))
    case = Case("batch_norm", "float32", (1, 7), training=False)
    (problem,) = values(session, case).problems
    found = blame_gravest(session, CHECKS[DEFINITION], case, problem)
    assert (found[0].rank, found[-1].rank) == ("imprecise", "wrong")


def test_a_masked_channel_is_not_taken_for_a_group_of_one_value():
    def group_norm(x, weight, bias, *, num_groups, eps, mask=None):
        y = reference.group_norm(x, weight, bias, num_groups=num_groups, eps=eps, mask=mask)
        if mask is not None and not mask.any(tuple(range(2, x.ndim))).all():
            return np.where(mask, y + 1, 0).astype(x.dtype)
        return y

    (failure,) = faults(group_norm)
    assert failure.condition == "a channel of an example is wholly masked out"


def test_a_refusal_of_zero_eps_is_named_and_is_no_overflow():
    def rms_norm(x, weight, *, eps):
        if eps <= 0:
            raise ValueError("eps must be positive")
        return reference.rms_norm(x, weight, axes=(-1,), eps=eps)

    (failure,) = normspec.check(rms_norm, dtypes="float32", clauses="eps").failures
    assert failure.cause.text == "fails only when ε is 0"


def test_an_error_that_fades_as_the_bound_grows_gets_no_upper_limit():
    (failure,) = faults(rms_norm_times(lambda x, weight: 1 + 1e-4))
    assert (failure.condition, failure.rank) == ("", "imprecise")


@pytest.mark.parametrize(
    ("slight", "ranks"), [(1.02, ["wrong"] * 2), (1.002, ["imprecise", "wrong"])]
)
def test_a_slight_fault_does_not_hide_a_gross_one(slight, ranks):
    kernel = rms_norm_times(lambda x, weight: {5: slight, 8192: 1000}.get(x.shape[-1], 1))
    found = faults(kernel, shapes=[(3, 5), (2, 8192)])
    found = sorted((failure.condition, failure.rank) for failure in found)
    assert found == [*zip(["the width is 5", "the width is 8192"], ranks, strict=True)]


def test_a_fault_that_is_everywhere_hides_neither_a_gross_one_nor_an_exception():
    def factor(x, weight):
        assert weight is not None or x.shape[-1] < 1000
        return 1000 if x.shape[-1] == 5120 else 1.002

    found = {(failure.rank, failure.condition) for failure in faults(rms_norm_times(factor))}
    assert found == {
        ("imprecise", ""),
        ("wrong", "the width is 5120"),
        ("crash", "weight is None and the width is over 999"),
    }


def test_the_rank_is_that_of_the_worst_case_and_not_of_the_smallest():
    (failure,) = faults(
        rms_norm_times(lambda x, weight: 1 + (x.shape[-1] > 16) * x.shape[-1] * 1e-5)
    )
    assert failure.case.shape[-1] < 1000
    assert (failure.rank, failure.worst.error > 0.1) == ("wrong", True)


def test_a_fault_on_extreme_values_alone_is_fragile():
    (failure,) = faults(rms_norm_times(lambda x, weight: ~(np.abs(x) > 1e12) | np.isinf(x)))
    assert failure.rank == "fragile"


def test_one_fault_in_dx_is_one_failure_in_every_dtype():
    def layer_norm_backward(dy, x, weight, *, axes, eps, mask=None):
        dx, *others = reference.layer_norm_backward(dy, x, weight, axes=axes, eps=eps, mask=mask)
        dx = dx.copy()
        dx[..., 1::2] *= -1
        return dx, *others

    (failure,) = faults(layer_norm_backward, dtypes=())
    assert len({cell.clause for cell in failure.cells}) >= 4
    assert len({cell.dtype for cell in failure.cells}) == 4


@pytest.mark.slow
def test_an_expected_failure_at_one_width_excuses_no_other(cli, kernel_file, tmp_path):
    def run(wrong, *words):
        path = kernel_file(after=f"y * (not ({wrong}))", before="n = x.shape[-1]")
        options = ("--profile", "quick", "--dtype", "float32", "--shape", "2,1025")
        return cli("run", path.name, *options, *words)

    assert run("n == 1025", "--json", "old.json").returncode == 1
    cli("expect", "old.json", "--output", "expected.toml")
    assert run("n == 1025", "--expect", "expected.toml").returncode == 0
    done = run("n == 1025 or 5120 <= n <= 7168", "--expect", "expected.toml", "--json", "new.json")
    assert done.returncode == 1
    assert "the width is from 5120 to 7168" in done.stdout
    assert cli("diff", "old.json", "new.json").returncode == 1


def test_a_wrong_value_is_not_put_down_to_an_argument_that_is_not_validated():
    def layer_norm(x, weight, bias, *, eps):
        wide = x.astype("float32")
        mean, var = (each(wide, -1, keepdims=True).astype(x.dtype) for each in (np.mean, np.var))
        with np.errstate(all="ignore"):
            scale = (1 if weight is None else weight) / np.sqrt(var + eps)
            return (x * scale + ((0 if bias is None else bias) - mean * scale)).astype(x.dtype)

    clauses = ["eps.negative", "accuracy.tight"]
    options = {"dtypes": ["float32", "float16"], "clauses": clauses, "profile": "quick"}
    failures = normspec.check(layer_norm, **options).failures
    assert [{cell.clause for cell in each.cells} for each in failures] == [{c} for c in clauses]


def test_phrases_that_differ_in_one_place_are_joined():
    assert either(["x has 2 axes", "x has 3 axes", "x has 5 axes"]) == "x has 2, 3 or 5 axes"
