"""A fault in a fused kernel gets one card, which says what is true of that kernel."""

import numpy as np
import pytest

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import DEFINITION, blame
from normspec.diagnosis.explain import explain
from normspec.diagnosis.formulas import formulas
from normspec.oracle.compare import compare
from normspec.oracle.outcome import SUBJECTS
from normspec.results.replay import encode
from normspec_adapters.targets import load_target
from zoo.faults import formula
from zoo.fused.faults import KINDS
from zoo.fused.norm import Fused
from zoo.fused.offer import EIGHT_BITS, Offer
from zoo.generated import kinds

RMS = Case("rms_norm", "float32", (3, 4, 16), seed=1)
LAYER, HALF = RMS.but(op="layer_norm"), RMS.but(dtype="bfloat16")
INSTANCE = RMS.but(op="instance_norm", borrows=("running",))
ADDED, GATED = RMS.but(residual="random"), LAYER.but(gate="random")
MODULATED = LAYER.but(adaptive_scale="random", adaptive_shift="random")
FLOAT8 = RMS.but(out_dtype="float8_e4m3fn")
CLIPPING = FLOAT8.but(y_scale="clipping")

ADDS = Offer("residual dsum=None", "sum rstd dresidual")
STAGES = Offer("scale=None shift=None activation=None gate=None bias")
SAVES = Offer("", "mean rstd", "mean rstd")
STORES = Offer("out_dtype y_scale=None out=None", "amax", out_dtypes=EIGHT_BITS)
RUNS = Offer("running_mean=None running_var=None training momentum")
HEADS = Offer(conventions={"parameter_shape": "broadcast"})
ORDERED = Offer(conventions={"rounding": "before-weight"})


def session_of(norm, offer, case, when=lambda call: True):
    functions = offer.functions(Fused, [case.op])
    functions |= offer.functions(lambda c: (norm if when(c) else Fused)(c), [case.function])
    return Session(load_target(functions, conventions=offer.conventions))


def card(norm, offer, case, *, check=DEFINITION, **options):
    """The one failure that all the problems of a case come to."""
    session = session_of(KINDS[norm].norm if norm in KINDS else norm, offer, case, **options)
    problems = values(session, case).problems
    (failure,) = explain(session, [blame(session, CHECKS[check], case, p) for p in problems])
    return failure


def backward(case, **fields):
    return case.but(dy="random", **fields)


# fmt: off
CAUSES = [
    ("residual-dropped", ADDS, ADDED, "fused.residual", "ignores the residual"),
    ("residual-added-last", ADDS, ADDED, "fused.residual", "adds the residual after the norm"),
    ("sum-stale", ADDS, ADDED, "fused.sum", "sum holds the residual as it was"),
    ("sum-narrowed", ADDS, HALF.but(residual="random", wide_residual=True), "fused.sum",
     "rounds a float32 sum to x's dtype"),
    ("dsum-through-norm", ADDS, backward(ADDED, dsum="random"), "fused.dsum",
     "sends dsum back through the norm"),
    ("dresidual-lacks-dsum", ADDS, backward(ADDED, dsum="random"), "fused.dsum",
     "leaves out dsum, in dresidual"),
    ("rstd-holds-deviation", ADDS, RMS, "fused.statistics",
     "rstd holds sqrt(σ² + ε), not its reciprocal"),
    ("rstd-lacks-eps", ADDS, RMS.but(scale=0.003), "fused.statistics", "ε is ignored, in rstd"),
    ("scale-without-one", STAGES, MODULATED, "fused.modulate",
     "multiplies by scale, not by 1 + scale"),
    ("shift-before-scale", STAGES, MODULATED, "fused.modulate", "adds the shift before the scale"),
    ("other-gelu", STAGES, LAYER.but(activation="gelu"), "fused.activate",
     "confuses gelu and gelu_tanh"),
    ("gate-by-sigmoid", STAGES, backward(GATED), "fused.gradient",
     "in place of SiLU(gate), takes its sigmoid"),
    ("dweight-ignores-gate", STAGES, backward(GATED), "fused.gradient",
     "ignores the gate, in dweight"),
    ("gates-before-undeclared", STAGES, GATED, "fused.gate",
     "the gate comes before the norm: pass `--convention gate=before`"),
    ("no-saturation", STORES, CLIPPING, "fused.quantise", "does not saturate"),
    ("scale-rounded-down", STORES, FLOAT8, "fused.scale",
     "y_scale is rounded down to a power of two, and so clips"),
    ("zero-group-gives-nan", STORES, FLOAT8.but(data="zeros"), "fused.scale",
     "where all that shares a scale is 0, y_scale is 0 and y is 0 / 0"),
    ("amax-after-scaling", STORES, CLIPPING, "fused.amax",
     "amax is taken after the division by y_scale"),
    ("first-head-for-all", HEADS, RMS.but(heads=True), "fused.heads",
     "gives every head the parameters of the first"),
    ("running-var-of-batch", RUNS, INSTANCE, "fused.running",
     "the running variance is that of the whole batch, as BatchNorm's is"),
    ("rounds-only-once", ORDERED, HALF, "fused.rounding",
     "nothing is rounded to 16 bits but y: pass `--convention rounding=once`"),
]
# fmt: on


@pytest.mark.usefixtures("without_conditions")
@pytest.mark.parametrize(
    ("name", "offer", "case", "clause", "cause"), CAUSES, ids=[row[0] for row in CAUSES]
)
def test_the_cause_and_the_clause(name, offer, case, clause, cause):
    failure = card(name, offer, case)
    assert (failure.clause, failure.cause.text) == (clause, cause)


@pytest.mark.usefixtures("without_conditions")
@pytest.mark.parametrize(
    ("name", "offer", "case", "clause"),
    [
        ("saved-mean-ignored", SAVES, backward(LAYER), "fused.saved"),
        ("returns-reciprocal-scale", STORES, FLOAT8, "fused.quantise"),
    ],
)
def test_a_stage_that_cannot_be_taken_away_is_still_charged(name, offer, case, clause):
    assert card(name, offer, case, check=clause).clause == clause


@pytest.mark.usefixtures("without_conditions")
@pytest.mark.parametrize(
    ("norm", "case", "cause"),
    [
        (formula.UnbiasedVariance, LAYER, "divides by n − 1"),
        (kinds.VarianceIsConstant, backward(LAYER), "dx lacks the term through the variance"),
    ],
)
def test_a_plain_fault_is_made_out_through_every_stage(norm, case, cause):
    offer = Offer("residual scale shift activation gate bias out_dtype", out_dtypes=EIGHT_BITS)
    assert card(type("Faulty", (norm, Fused), {}), offer, case).cause.text == cause


def test_every_formula_can_be_worked_out_beside_every_stage():
    offer = Offer(
        f"{RUNS.keywords} residual dsum scale shift activation gate bias out_dtype",
        "sum mean rstd amax dresidual",
        "mean rstd",
    )
    staged = {"residual": "random", "gate": "random", "activation": "silu", "mask": "random"}
    staged |= {"adaptive_scale": "random", "adaptive_shift": "random", "dtype": "bfloat16"}
    for usual in (INSTANCE, LAYER.but(op="group_norm", num_groups=2)):
        for case in (usual.but(out_dtype="int8", **staged), backward(usual, **staged)):
            session = session_of(Fused, offer, case)
            outcome = values(session, case)
            call, refuted = outcome.judged_as[0], []
            for name, array in outcome.outputs.items():
                for each in formulas(call.case, SUBJECTS[name], None):
                    found = compare(call, {name: array}, session.conventions, substitute=each[1])
                    refuted.append(found[name].ratio > 1)
            assert np.mean(refuted) > 0.25


@pytest.mark.parametrize(
    ("keywords", "words"), [("gate=None", "there is a gate"), ("gate", "SiLU(gate) is not 1")]
)
def test_a_required_keyword_is_never_said_to_be_absent(keywords, words):
    ungated = type("Ungated", (Fused,), {"opening": lambda self: 1})
    assert card(ungated, Offer(keywords), GATED).condition == words


def test_instance_norm_is_not_called_batch_norm():
    failure = card("inference-uses-own-statistics", RUNS, INSTANCE.but(training=False))
    assert failure.condition == "InstanceNorm is in inference"


def test_an_order_that_is_kept_on_other_paths_is_no_convention():
    failure = card("rounds-only-once", ORDERED, HALF, when=lambda call: call.x.ndim == 3)
    assert (failure.cause.kind, failure.rank) == ("other-order", "imprecise")
    assert "x has 3 axes" in failure.condition


@pytest.mark.usefixtures("without_conditions")
def test_one_flag_names_every_input_that_is_overwritten():
    offer = Offer("residual=None", "sum", conventions={"overwrites": "x,residual"})
    session = Session(load_target(offer.functions(Fused, [RMS.op])))
    (problem,) = values(session, RMS).problems
    (failure,) = explain(session, [blame(session, CHECKS[DEFINITION], RMS, problem)])
    assert failure.cause.text.endswith("pass `--convention overwrites=x,residual`")


@pytest.mark.usefixtures("without_conditions")
def test_the_smallest_case_has_only_what_matters():
    offer = Offer("residual=None gate=None scale=None out=None")
    idle = {
        "residual": "random",
        "residual_layout": "padded",
        "out": "given",
        "modulation": "shared",
    }
    failure = card("gate-by-gelu", offer, RMS.but(gate="wild", adaptive_scale="random", **idle))
    assert encode("", failure.case) == (
        "/op=rms_norm/dtype=float32/shape=1,2/weight=neutral/seed=1/gate=random"
    )


@pytest.mark.usefixtures("without_conditions")
def test_the_card_shows_a_buffer_and_saved_outputs_in_words():
    unwritten = card("out-ignored", Offer("out"), RMS)
    assert (unwritten.rank, unwritten.inputs["out"]) == ("wrong", "a buffer for y")
    saved = card("saved-mean-ignored", SAVES, backward(LAYER))
    assert saved.inputs["rstd"] == "as layer_norm returned it"
