"""Judging a layer's output on the run, and measuring how near to trouble its input is."""

from math import prod
from typing import Any

import numpy as np

from normspec.cases.call import Call
from normspec.cases.formats import format_of
from normspec.cases.geometry import groups_of
from normspec.cases.matrix import Array, to_view
from normspec.diagnosis.one_call import OTHER_CONVENTIONS, causes
from normspec.diagnosis.severity import rank
from normspec.models.module import is_float
from normspec.models.norm import Norm
from normspec.models.reading import Reading
from normspec.models.replica import Replica
from normspec.models.table import percent
from normspec.oracle.bounds import Model
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec.tensors import told, unjudged
from normspec.tensors.host import on_host
from normspec.tensors.reading import read_outcome
from normspec_adapters import Conventions

_SQUARE_OVERFLOWS = 256
_LARGE_MEAN = 30
"""In deviations. From here mean(x²) − mean(x)² has lost three digits."""


def judge_call(norm: Norm, reading: Reading, replica: Replica, *, explain: bool) -> None:
    """Add what this call shows. With `explain`, look for the cause of a wrong output."""
    outcome, conventions = _outcome(norm, reading, replica)
    call = outcome.call
    _measure(norm, reading, call, normalised(reading, replica))
    if broken := [name for name, each in call.arrays.items() if not _is_finite(name, each, call)]:
        norm.add("unjudged", f"Its {broken[0]} already holds a NaN or an infinity.")
    # The worst case of a very long sum allows anything, and the tight bound lies within it.
    models: tuple[Model, ...] = ("worst-case", "tight")
    for model in models:
        judged = judge(Outcome(call, dict(outcome.outputs)), conventions, model)
        if judged.problems or not (lines := unjudged(judged, conventions, model)):
            break
    else:
        if not broken:
            norm.add("unjudged", lines[-1])
    if not judged.problems:
        # Groups outside the bound's domain are passed over, and the model still has to use them.
        if not broken and not _is_finite("y", outcome.outputs["y"], call):
            negative = (call.arrays.get("running_var", np.zeros(1)) < 0).any()
            why = "its running variance is negative" if negative else "the spec sets no bound there"
            norm.add("unjudged", f"It turns finite x into a NaN or an infinity: {why}.")
        norm.ratio = max(norm.ratio, judged.ratios.get("y", 0))
        return
    problem = judged.problems[0]
    ratio = problem.ratio or np.inf
    if norm.ratio <= 1:  # One call is enough to tell of.
        found = causes(judged, outcome, conventions, model) if explain else []
        # Its conventions were measured, and `audit` has no way to declare others.
        found = [each for each in found if not each.startswith(OTHER_CONVENTIONS)]
        cause = f" Cause: {'; or '.join(found)}." * bool(found)
        near = rank(call.case, problem) == "imprecise"
        norm.add("imprecise" if near else "wrong", f"{told(problem)}.{cause}")
    norm.ratio = max(norm.ratio, ratio)


def normalised(reading: Reading, replica: Replica) -> Array:
    """What the layer takes its statistics of on the run, in float32 or wider."""
    x = on_host("x", replica.visit.x)
    x = x.astype(np.promote_types(x.dtype, np.float32), copy=False)
    if replica.second is None or reading.stage == "after":
        return x
    second = replica.others[replica.second].astype(x.dtype)
    fused: Array = x + second if reading.stage == "residual" else x * second / (1 + np.exp(-second))
    return fused


def mask_of(replica: Replica) -> Array | None:
    masks = [each for each in replica.others.values() if each.dtype == bool]
    if not masks:
        return None
    missing = (len(replica.real) - masks[0].ndim) * replica.module.masks_positions
    return masks[0].reshape(masks[0].shape + (1,) * missing)


def _outcome(norm: Norm, reading: Reading, replica: Replica) -> tuple[Outcome, Conventions]:
    x, y = on_host("x", replica.visit.x), on_host("y", replica.visit.y)
    shape = reading.groups(x.shape).parameter_shape
    wide = y.itemsize > x.itemsize
    keywords: dict[str, Any] = {"eps": reading.eps, "mask": mask_of(replica), **reading.keywords}
    for role, name in reading.roles.items():
        if reading.inference or not role.startswith("running"):
            # Widening is exact, and so leaves the truth as it is.
            array = replica.own[name]
            array = array.astype(np.float32) if wide and array.itemsize < 4 else array
            keywords[role] = np.resize(array, shape) if array.size < prod(shape) else array
    if reading.op == "batch_norm":
        keywords["training"] = not reading.inference
    if replica.second is not None:
        stage = "residual" if reading.stage == "residual" else "gate"
        keywords[stage] = replica.others[replica.second]
    outcome = read_outcome(reading.op, {"y": y}, [x], keywords)
    if y.itemsize < x.itemsize or (y.itemsize == x.itemsize and y.dtype == "bfloat16"):
        # A layer that narrows x is allowed the roundings of the dtype that it gives.
        case = outcome.call.case.but(dtype=y.dtype.name)
        outcome.call = outcome.call.but(case)
    return outcome, Conventions(
        weight="one-plus" if reading.one_plus else "plain",
        output_dtype="promoted" if wide else "input",
        masked_output="unspecified",
        gate="before" if reading.stage == "before" else "after",
    )


def _is_finite(name: str, array: Array, call: Call) -> bool:
    if not is_float(array):
        return True
    padding = ~call.arrays["mask"] if "mask" in call.arrays and name in ("x", "y") else False
    return bool((np.isfinite(array) | padding).all())


def _measure(norm: Norm, reading: Reading, call: Call, x: Array) -> None:
    groups = groups_of(call.case)
    views = {name: to_view(name, array, groups) for name, array in call.arrays.items()}
    x, real = x.reshape(groups.shape), views.get("mask", True)
    if reading.inference:
        mean, variance = (views[n].astype(float) for n in ("running_mean", "running_var"))
    else:
        mean = x.mean(groups.axes, keepdims=True, where=real) * groups.centred
        variance = np.square(x - mean).mean(groups.axes, keepdims=True, where=real)
    square = variance.astype(np.float64) + reading.eps
    norm.outline = norm.outline or tuple(map(float, (x.min(), x.max(), x.mean(), x.std())))
    norm.peak = max(norm.peak, _largest(abs(x), real))
    norm.lean = max(norm.lean, _largest(abs(mean) / np.sqrt(square)))
    norm.eps_share = max(norm.eps_share, _largest(reading.eps / square))

    limit = format_of("float16").largest
    if norm.peak >= _SQUARE_OVERFLOWS / 2 and not reading.inference:
        fate = (
            f"is beyond float16's {limit:,.0f}"
            if norm.peak > limit
            else "has a square that would overflow float16"
            if norm.peak >= _SQUARE_OVERFLOWS
            else "has a square near the limit of float16"
        )
        norm.cautions["range"] = f"|x| reaches {norm.peak:,.0f}, which {fate}."
    if norm.lean > _LARGE_MEAN:
        norm.cautions["mean"] = (
            f"A group's mean is {norm.lean:,.0f} deviations, "
            "where mean(x²) − mean(x)² and 16-bit statistics lose their digits."
        )
    if norm.eps_share > 0.5:
        share = float(np.mean(reading.eps > variance))
        norm.cautions.setdefault(
            "eps",
            f"ε outweighs the variance in {percent(share)} of the groups, "
            "where y depends on its value and place.",
        )
    weight, n = norm.arrays.get("weight"), prod(groups.shape[axis] for axis in groups.axes)
    if "axes" in reading.keywords and weight is not None and 1 < weight.size < n:
        norm.cautions["axes"] = (
            f"Its groups have {n:,} elements and its weight {weight.size:,}, "
            "so positions or heads share their statistics."
        )
    if reading.op == "batch_norm" and not reading.inference and call.case.shape[0] == 1:
        effect = "y is only the bias" if n == 1 else "it acts as InstanceNorm"
        norm.cautions["batch"] = f"BatchNorm is in training on a batch of one, so {effect}."


def _largest(values: Any, where: Any = True) -> float:
    return float(np.max(values, where=np.isfinite(values) & where, initial=0))
