"""A gate whose curve is not SiLU, nor any that a wrong formula knows."""

from typing import cast

import numpy as np

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.geometry import plain
from normspec.cases.matrix import Array
from normspec.diagnosis.blame import attempt
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.formulas.stages import curved
from normspec.oracle.compare import Substitute, compare, expectations
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec.results.records import Cause
from normspec_reference.activations import Activations

_GATES = np.array([-3.0, -1.0, 0.5, 2.0, 5.0])
_SILU = Activations(np).value("silu", _GATES)
_ROOM = 256
"""Elements enough to measure a factor at each of the gates, and then to test it."""


def other_curve(experiment: Experiment, case: Case) -> Diagnosis | None:
    """One factor for each value of the gate gives all of y, and they are no multiple of SiLU."""
    if (ratios := _ratios(experiment, case)) is None:
        return None
    at = np.abs(ratios - 1).argmax()
    text = "the gate's curve is not SiLU: "
    text += (
        f"at {_GATES[at]:g} it is {ratios[at] * _SILU[at] + 0:.2g}, and should be {_SILU[at]:.2g}"
    )
    return Diagnosis(
        Cause("other-curve", text), lambda it, case: _ratios(it, case) is not None, "fused.gate"
    )


def _ratios(experiment: Experiment, case: Case) -> Array | None:
    """The kernel's curve over SiLU at each of the gates, if that accounts for its y."""
    session, conventions = experiment.session, experiment.session.conventions
    if experiment.subject != "y" or "gate" not in case.inputs or not session.live:
        return None
    case = case if case.size >= _ROOM else plain(case, 8, _ROOM // 8)
    case = case.but(gate="random", gate_layout="contiguous", repeats=False, steps=())
    which = np.random.default_rng(case.seed).integers(len(_GATES), size=case.shape)

    def on_few_gates(session: Session, case: Case) -> Outcome:
        call = session.prepare(case)
        gate = _GATES[which].astype(case.dtype).reshape(call.case.shape)
        return judge(session.invoke(call.but(gate=gate)), conventions)

    outcome = attempt(on_few_gates, session, case)
    if not (outcome and outcome.judged_as and "y" in outcome.outputs and outcome.problem("y")):
        return None
    call, y = outcome.judged_as[0], outcome.outputs["y"]
    want, got = expectations(call, ["y"], conventions)["y"].want.ravel(), y.astype(float).ravel()
    with np.errstate(all="ignore"):
        both, square = (np.bincount(which.ravel(), want * a, len(_GATES)) for a in (got, want))
        ratios: Array = both / square
        # The same factor at every gate may be any other step's.
        if not np.ptp(ratios) > 0.02:
            return None
        curve = curved("gate", value=lambda gate: np.interp(gate, _GATES, ratios * _SILU))
        fit = compare(call, {"y": y}, conventions, "worst-case", cast("Substitute", curve))["y"]
    return ratios if 0 <= fit.ratio <= 1 else None
