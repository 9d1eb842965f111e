"""Several calls in a row, which show what a kernel keeps from one to the next."""

import numpy as np

from normspec.backend.arguments import History
from normspec.backend.session import Session
from normspec.cases.call import Call
from normspec.cases.case import Case, Step
from normspec.cases.geometry import extent
from normspec.cases.values import ESSENTIAL
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec_adapters.operators import SLOTS

_KEPT = {"overwrite-inputs": "parameter", "overwrite-parameters": "element"}


class Sequence:
    """Calls of one shape. Each is judged, and leaves the outputs of the earlier ones alone.

    Running statistics are carried from each call to the next.
    """

    def __init__(self, session: Session, case: Case) -> None:
        self._session, self._history = session, History()
        self._call(session.prepare(case))

    @property
    def can_go_on(self) -> bool:
        return bool(self.outcome.outputs) and not self.outcome.problems

    def step(self, step: Step) -> None:
        last = self.outcome.call
        case = last.case.but(seed=last.case.seed + 1)
        if case.data == "assorted":
            case = case.but(offset=case.offset + min(extent(case)[0], ESSENTIAL))
        if step == "switch-mode" and "running_mean" in last.arrays:
            case = case.but(training=not case.training)
        if step == "new-arrays":
            case = case.but(eps=case.eps * 3)
            self._history.arguments.clear()
        kept = {n: array for n, array in last.arrays.items() if SLOTS[n].per == _KEPT.get(step)}
        # Outside the bound's domain a statistic may be anything, and is then no valid argument.
        carried = {n: a for n, a in self.outcome.outputs.items() if n in last.arrays}
        valid = all(
            np.isfinite(a).all() and a.dtype == last.arrays[n].dtype for n, a in carried.items()
        )
        if not valid or np.any(carried.get("running_var", 0) < 0) or step == "overwrite-parameters":
            carried = {}
        self._call(self._session.fill(case).but(**kept | carried))

    def _call(self, call: Call) -> None:
        outcome = self._session.invoke(call, self._history)
        self.outcome: Outcome = judge(outcome, self._session.conventions)


def in_sequence(session: Session, case: Case) -> Outcome:
    """The outcome of the first of the case's calls that goes wrong, or else of the last."""
    sequence = Sequence(session, case)
    for step in case.steps:
        if sequence.can_go_on:
            sequence.step(step)
    return sequence.outcome
