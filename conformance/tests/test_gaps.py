"""A run that did not judge what it was asked to has no verdict."""

import pytest

import normspec
import normspec_reference as reference
from normspec.results.gaps import gaps

QUICK = {"profile": "quick", "dtypes": "float32"}


def taking(takes):
    def rms_norm(x, weight, *, eps):
        if not takes(x):
            raise normspec.Unsupported("not this one")
        return reference.rms_norm(x, weight, axes=(-1,), eps=eps)

    return rms_norm


@pytest.mark.parametrize("takes", [lambda x: x.size == 0, lambda x: x.shape[-1] == 1])
def test_a_function_that_takes_no_ordinary_input_is_no_pass(takes):
    report = normspec.check([taking(takes), reference.layer_norm], **QUICK)
    assert report.exit_status() == 2
    (gap,) = gaps(report)
    assert gap.startswith("rms_norm was never judged on ordinary input (not this one)")
    assert "was never judged" in repr(report)


def test_a_backward_that_declines_everything_is_no_pass():
    def rms_norm_backward(dy, x, weight, *, eps):
        raise normspec.Unsupported

    report = normspec.check([reference.rms_norm, rms_norm_backward], clauses="eps.zero", **QUICK)
    assert [gap.split()[0] for gap in gaps(report)] == ["rms_norm_backward"]


def test_one_dtype_that_is_taken_is_enough():
    assert normspec.check(taking(lambda x: x.dtype == "float16"), profile="quick").passed


def test_a_function_of_one_odd_width_is_judged_once_that_shape_is_given():
    kernel = taking(lambda x: x.shape[-1] == 1234)
    assert normspec.check(kernel, **QUICK).exit_status() == 2
    assert normspec.check(kernel, shapes=[(4, 1234)], **QUICK).passed


@pytest.mark.parametrize("takes", [lambda x: x.shape[-1] < 2000, lambda x: x.shape[-1] % 32 == 0])
def test_a_shape_that_no_function_takes_is_no_pass(takes):
    report = normspec.check(taking(takes), shapes=[(2, 64), (2, 3001)], **QUICK)
    assert report.exit_status() == 2
    assert gaps(report) == ["The shape (2, 3001) was never judged: no function takes it."]


def test_an_operator_that_was_asked_for_must_be_there(cli, kernel_file):
    options = ("--profile", "quick", "--dtype", "float32")
    done = cli("run", kernel_file(), *options, "--op", "rms_norm", "--op", "layer_norm")
    assert done.returncode == 2
    assert "layer_norm was asked for, and the backend has no such function" in done.stdout


def test_a_gap_shows_when_shards_are_merged(cli, kernel_file):
    path = kernel_file("if x.shape[-1] > 99: raise normspec.Unsupported", top="import normspec")
    options = ("--profile", "quick", "--dtype", "float32", "--dtype", "float64", "--op", "rms_norm")
    for part in (1, 2):
        shard = ("--shape", "2,100", "--shard", f"{part}/2", "--json", f"{part}.json")
        assert cli("run", path, *options, *shard).returncode == 0
    done = cli("merge", "1.json", "2.json", "--json", "all.json")
    assert (done.returncode, "(2, 100) was never judged" in done.stdout) == (2, True)
