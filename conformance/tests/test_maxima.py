"""A maximum that skips any part of its share is found, and a whole one passes."""

import numpy as np
import pytest

import normspec
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import plain, plainest
from normspec.cases.matrix import Matrix
from normspec.cases.peaks import AT_ENDS
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import DEFINITION, blame
from normspec.diagnosis.explain import explain
from normspec_adapters.operators import OPS
from normspec_adapters.targets import load_target
from normspec_reference import fused

pytestmark = pytest.mark.usefixtures("without_conditions")


def in_blocks(rows, block):
    return rows[: len(rows) // block * block] if len(rows) > block else rows


def kernel(output, seen, axis=None):
    """It quantises to int8, and takes its `output` over what is `seen` of the rows."""

    def rms_norm(x, weight, *, eps, out_dtype):
        if out_dtype != "int8":
            raise normspec.Unsupported
        z = x.astype(np.float64).reshape(-1, x.shape[-1] or 1)
        a = z / np.sqrt((z * z).mean(1, keepdims=True) + eps) * (1 if weight is None else weight)
        a = a.astype(np.float64)
        amax, top = (
            np.abs(seen(a) if name == output else a).max(axis, keepdims=True, initial=0)
            for name in ("amax", "y_scale")
        )
        scale = (np.maximum(top, 1e-12) / 127).astype(np.float32)
        y = np.rint(a / scale).clip(-127, 127).astype(np.int8).reshape(x.shape)
        return {"y": y, "y_scale": scale, "amax": amax}

    return rms_norm


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("peak", AT_ENDS)
def test_the_largest_magnitude_of_the_result_is_where_the_case_says(op, peak):
    case = plain(Case(op, "float32", ()), 300, 64).but(repeats=True, peak=peak, bias="neutral")
    call = fill(case.but(gate="random", adaptive_scale="random", modulation="element"))
    y = Matrix(case).from_array(fused.forward(op, **call.arrays, **call.case.options)["y"]).ravel()
    at = y.size - 1 if "last" in peak else 0
    assert np.abs(y[at]) > 1.2 * np.abs(np.delete(y, at)).max()
    assert (y[at] < 0) == peak.startswith("-")


SKIPS = {
    "last rows": (lambda a: in_blocks(a, 32), None),
    "first row": (lambda a: a[1:] if len(a) > 32 else a, None),
    "negative values of the last row": (lambda a: np.r_[a[:-1], a[-1:].clip(0)], None),
    "last element": (lambda a: a.ravel()[:-1] if a.size > 4096 else a, None),
    "first column": (lambda a: a[:, 1:] if a.shape[1] > 64 else a, 1),
    "last columns": (lambda a: in_blocks(a.T, 64).T, 1),
    "one column": (lambda a: np.delete(a, np.s_[41:42], 1), 1),
}


@pytest.mark.parametrize("output", ["amax", "y_scale"])
@pytest.mark.parametrize("skip", [*SKIPS, "nothing"])
def test_the_pinned_cases_show_a_maximum_that_skips(output, skip):
    session = Session(load_target(kernel(output, *SKIPS.get(skip, [lambda a: a]))))
    check = CHECKS["fused.amax" if output == "amax" else "fused.scale"]
    cases = [c for c in check.pinned(plain(Case("rms_norm", "float32", ()))) if c.peak != "none"]
    taken = (case for case in cases if (case.out_dtype, case.y_scale) == ("int8", "none"))
    wrong = {problem.subject for case in taken for problem in values(session, case).problems}
    assert wrong == ({output} if skip in SKIPS else set())


def test_the_search_shows_a_tail_that_only_large_calls_have():
    skipping = kernel("y_scale", lambda a: in_blocks(a, 512))
    report = normspec.check(skipping, dtypes="float16", clauses="fused.scale")
    assert {result.clause for result in report.results if result.failed} == {"fused.scale"}


@pytest.mark.parametrize("outputs", [["y"], ["y", "amax"]])
def test_only_a_kernel_with_a_maximum_is_searched_for_one(outputs):
    def rms_norm(x, weight, *, eps):
        return {name: {"y": x, "amax": x.max(keepdims=True)}[name] for name in outputs}

    session, case = Session(load_target(rms_norm)), plainest("rms_norm", "float32")
    assert session.takes(case)
    assert ("maxima" in session.has(case)) == ("amax" in outputs)


def test_the_card_says_which_end_is_left_out():
    session = Session(load_target(kernel("y_scale", lambda a: in_blocks(a, 8))))
    # With a negative peak alone, it would seem to forget the absolute value.
    case = Case("rms_norm", "float32", (9, 32), out_dtype="int8", peak="-last")
    (problem,) = values(session, case).problems
    (failure,) = explain(session, [blame(session, CHECKS[DEFINITION], case, problem)])
    assert failure.cause.text == (
        "y_scale leaves some elements out: it misses the largest if that comes last, "
        "and not if first"
    )
