"""Errors that fit no known formula are described, and never wrongly."""

import numpy as np
import pytest

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.checks.procedures import values
from normspec.diagnosis import arithmetic, matching
from normspec.diagnosis.blame import DEFINITION, Finding
from normspec.diagnosis.experiment import Experiment, reseeded
from normspec.diagnosis.patterns import described
from normspec_adapters import Unsupported
from normspec_adapters.targets import load_target
from zoo import conventions
from zoo.arithmetic import sequential_sum
from zoo.faults import mask, precision, size
from zoo.generated import causes, kinds
from zoo.kernel import SIGNATURES, public
from zoo.norm import Norm


def faulty(base=Norm, **attributes):
    return type("Faulty", (base,), attributes)


def overwriting(index, value):
    """Part of y or dx, as a matrix of groups, holds something else."""

    def blank(self, result):
        result[index] = value(self, result)[index] if callable(value) else value
        return self.keep(result)

    return faulty(blank=blank)


def changing(step, change):
    return faulty(**{step: lambda self, *arguments: change(getattr(Norm, step)(self, *arguments))})


def wobble(a):
    """A factor that differs from one element to the next."""
    return a * (2 + np.sin(np.arange(np.size(a)).reshape(np.shape(a))))


def experiment_on(norm, case, subject=None, when=lambda call: True, session=Session):
    def start(call):
        return norm(call) if when(call) else Norm(call)

    session = session(load_target({name: public(name, start) for name in SIGNATURES}))
    outcome = values(session, case)
    problem = outcome.problem(subject) if subject else outcome.problems[0]
    return Experiment(session, Finding(DEFINITION, DEFINITION, case, problem))


def cause_of(norm, case, *arguments, test=described, **options):
    diagnosis = test(experiment_on(norm, case, *arguments, **options), case)
    return diagnosis and diagnosis.cause


LAYER = Case("layer_norm", "float32", (1, 2))
WIDE, TALL = LAYER.but(shape=(1, 33)), LAYER.but(shape=(9, 2), dy="random")
BACKWARD = LAYER.but(shape=(1, 3), dy="random")
GROUP = Case("group_norm", "float64", (2, 5, 4), channel_axis=-1, num_groups=2, mask="lengths")
BATCH = Case("batch_norm", "float32", (3, 2))
INSTANCE = Case("instance_norm", "bfloat16", (1, 1, 3))

DESCRIPTIONS = {
    "y is zero throughout": (kinds.Zeros, GROUP),
    "dx is NaN throughout": (overwriting(..., np.nan), BACKWARD),
    "y is a copy of x throughout": (overwriting(..., lambda n, _: n.widen(n.call.x)), INSTANCE),
    "y is zero at the first element in each group": (overwriting(np.s_[:, 0], 0), LAYER),
    "y is NaN at the last 2 elements in each group": (overwriting(np.s_[:, -2:], np.nan), WIDE),
    "y is zero at the elements from 32 on in each group": (overwriting(np.s_[:, 32:], 0), WIDE),
    "y is zero at the elements after the last multiple of 8 in each group": (
        faulty(kinds.TailUnwritten, block=8),
        WIDE.but(dtype="float16"),
    ),
    "dx is zero at the groups after the last multiple of 4": (
        faulty(kinds.LastRowsUnwritten, block=4),
        TALL.but(shape=(9, 3)),
    ),
    "y is wrong only at every second group": (overwriting(np.s_[::2], 7), LAYER),
    "y is a copy of other groups at the groups from 4 on": (
        overwriting(np.s_[4:], lambda _, result: result[np.arange(len(result)) % 4]),
        LAYER.but(shape=(5, 4)),
    ),
    "y is wrong only at channel 1": (overwriting(np.s_[1:2], 7), BATCH.but(training=False)),
    "y is off by the same factor throughout": (changing("rstd", lambda a: 2 * a), LAYER),
    "y is off by a factor per group, which points to the variance": (
        changing("variance", wobble),
        GROUP,
    ),
    "y is off by a constant per group, which points to the mean": (
        changing("batch_statistics", lambda both: (wobble(both[0]), both[1])),
        LAYER.but(shape=(2, 3, 2), axes=(2, 0)),
    ),
    "y is off by a factor and a constant per group, which points to the statistics": (
        changing("mean", wobble),
        LAYER,
    ),
    "y is off by a factor per channel, which points to the weight": (
        changing("weight", np.square),
        INSTANCE,
    ),
    "y is off by a constant per channel, which points to the bias": (
        changing("bias", np.negative),
        LAYER,
    ),
    "y is off by a factor per group, which points to the variance or the weight": (
        changing("weight", np.square),
        BATCH,
    ),
    "dx is off by a constant per group, which points to the term mean(g)": (
        changing("through_mean", wobble),
        BACKWARD,
    ),
    "dx is off by a multiple of h per group, which points to the term h·mean(g·h)": (
        changing("through_variance", np.negative),
        BACKWARD,
    ),
    "dx is off by a + b·h per group, which points to the sums over the group": (
        changing("gradient_average", wobble),
        GROUP.but(dy="random"),
    ),
    "each statistic leaves out the elements after the last multiple of 8 in each group": (
        size.TailSkipped,
        WIDE.but(op="rms_norm", dy="random"),
        "parameters",
    ),
    "the mean leaves out the elements after the last multiple of 4 in each group": (
        size.TailSkippedInMean,
        WIDE,
    ),
    "each statistic doubles element 31 in each group": (
        faulty(kinds.StatisticsMiscount, times=2, place="end of the first block", block=32),
        BATCH.but(shape=(40, 1)),
        "running",
    ),
    "each sum for dx leaves out the first element in each group": (
        faulty(kinds.DxMiscounts, times=0, place="first", block=32),
        BACKWARD.but(shape=(4, 33), dtype="float16"),
    ),
    "the sum for dbias doubles the middle row": (
        faulty(kinds.DbiasMiscounts, times=2, place="middle", block=4),
        TALL,
    ),
    "the sum for dweight leaves out the rows from 8 on": (
        faulty(parameter_total=lambda self, terms: self.total(terms[:, :8])),
        TALL,
    ),
    "dweight is off by the same factor throughout": (
        changing("weight_gradient", lambda a: a / 2),
        BACKWARD,
    ),
    "only dbias is wrong: dx and dweight are right": (changing("bias_gradient", wobble), TALL),
    "the sums behind dweight run in 16 bits": (
        precision.HalfSumsInDweight,
        TALL.but(op="rms_norm", shape=(2000, 2), dtype="bfloat16", dy="aligned"),
    ),
}


@pytest.mark.parametrize("text", DESCRIPTIONS)
def test_an_error_is_described_alike_on_any_seed(text):
    norm, case, *subject = DESCRIPTIONS[text]
    found = [cause_of(norm, each, *subject) for each in (case, case.but(seed=50))]
    assert [cause and cause.text for cause in found] == [text, text]


def test_a_block_that_the_failing_sizes_do_not_settle_is_not_named():
    norm = faulty(kinds.TailUnwritten, block=8)
    cause = cause_of(norm, LAYER.but(shape=(1, 35)), when=lambda call: call.width == 35)
    assert cause.text == "y is zero at the last of the elements in each group"


def test_equal_terms_do_not_tell_which_was_left_out():
    norm = faulty(kinds.DbiasMiscounts, times=0, place="middle", block=4)
    cause = cause_of(norm, TALL.but(dy_layout="broadcast"))
    assert cause.text == "the sum for dbias leaves out some rows"


@pytest.mark.parametrize("case", [LAYER, BACKWARD, INSTANCE, GROUP, BATCH.but(training=False)])
@pytest.mark.parametrize("noise", [0.02, 1.0])
def test_noise_has_no_pattern(case, noise):
    rng = np.random.default_rng(0)
    norm = changing("blank", lambda a: a * (1 + noise * rng.choice([-2, -1, 1, 2], a.shape)))
    assert cause_of(norm, case) is None


@pytest.mark.parametrize("case", [LAYER, BATCH.but(shape=(2, 5)), INSTANCE.but(shape=(3, 3, 2))])
def test_groups_too_short_to_tell_have_no_pattern(case):
    """Any two values are off by a factor and a constant."""
    norm = changing("normalise", lambda h: h + np.random.default_rng(0).uniform(1, 2, h.shape))
    assert cause_of(norm, case, when=lambda call: call.width == 2) is None


def test_rounding_in_another_order_is_no_miscount():
    backwards = faulty(total=lambda self, a: sequential_sum(a[:, ::-1], self.dtype))
    cause = cause_of(backwards, LAYER.but(shape=(3, 600), dtype="bfloat16"))
    assert cause.kind == "group-affine"


def test_a_pattern_explains_the_same_fault_elsewhere_and_no_other():
    eights, fours = (faulty(kinds.TailUnwritten, block=block) for block in (8, 4))
    explains = described(experiment_on(eights, WIDE), WIDE).explains
    other = Case("instance_norm", "float16", (2, 3, 13), dy="random")
    assert explains(experiment_on(eights, other), other)
    assert not explains(experiment_on(fours, other), other)
    assert not explains(experiment_on(kinds.Zeros, other), other)


def test_a_backend_that_compiles_gets_few_calls_and_shapes():
    shapes = []

    class Compiling(Session):
        compiles = True

        def call(self, call, history):
            shapes.append(call.case.shape)
            return super().call(call, history)

    experiment = experiment_on(changing("variance", wobble), GROUP, session=Compiling)
    shapes.clear()
    assert described(experiment, GROUP).cause.kind == "group-factor"
    assert len(shapes) <= 10
    assert len(set(shapes)) <= 3


@pytest.mark.parametrize(("others", "kind"), [(3, "group-factor"), (1, None)])
def test_exported_files_are_described_if_there_are_enough(others, kind):
    exported = reseeded(LAYER.but(shape=(4, 16)), 1 + others)

    class Files(Session):
        live = False

        def prepare(self, case):
            if case not in exported:
                raise Unsupported("the case was not exported")
            return super().prepare(case)

        def neighbours(self, case):
            return exported

    cause = cause_of(changing("variance", wobble), exported[0], session=Files)
    assert (cause and cause.kind) == kind


@pytest.mark.parametrize(
    "when",
    [lambda call: call.channels < 500, lambda call: call.mask is None, lambda c: c.x.itemsize == 4],
)
def test_what_holds_on_one_path_is_no_convention(when):
    experiment = experiment_on(conventions.OldMomentum, BATCH, when=when)
    assert matching.undeclared_convention(experiment, BATCH) is None
    assert matching.wrong_formula(experiment, BATCH).cause.kind == "momentum-reversed"


@pytest.mark.parametrize("dy", ["none", "random"])
def test_padding_in_the_count_is_named_without_a_mean_too(dy):
    case = Case("rms_norm", "float32", (3, 8), mask="random", dy=dy)
    assert cause_of(mask.CountsPadding, case, test=matching.wrong_formula).kind == "padding-counted"


def test_a_fault_of_eps_is_not_an_overflow():
    case = LAYER.but(eps=0.5)
    options = {"when": lambda call: call.eps > 0.1, "test": arithmetic.out_of_range}
    assert cause_of(kinds.Zeros, case, **options) is None


def test_no_cause_is_labelled_both_true_and_vague():
    assert not any(causes.TRUE[name] & causes.VAGUE[name] for name in causes.TRUE)
