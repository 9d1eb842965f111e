"""Measuring how a backend's float32 LayerNorm error grows with mean/std."""

import numpy as np
from recorded import Curve, Point

from normspec.backend.invoke import invoke
from normspec.backend.state import BackendState
from normspec.cases.case import Case, Parameter
from normspec.cases.fill import fill
from normspec.cases.geometry import groups_of
from normspec.oracle.bounds import Arithmetic
from normspec.oracle.truth import Truth
from normspec_adapters import Adapter, Unsupported
from normspec_adapters.targets import load_target

# Narrow groups, since the bound grows with their width and so hides weak arithmetic.
GROUPS, WIDTH = 256, 16
OFFSETS = np.logspace(0, 5, 16).tolist()


def measure(target: str) -> Curve | None:
    """The target's curve, or None if it has no float32 LayerNorm."""
    adapter = load_target(target)
    try:
        return Curve(width=WIDTH, groups=GROUPS, points=[_point(adapter, at) for at in OFFSETS])
    except Unsupported:
        return None


def _point(adapter: Adapter, offset: float) -> Point:
    kind: Parameter = "neutral" if adapter.parameters else "none"
    shape = (1,) * (min(adapter.limits.ranks or [2]) - 2) + (GROUPS, WIDTH)
    case = Case(
        "layer_norm", "float32", shape, weight=kind, bias=kind, data="offset", offset=offset
    )
    call = fill(case)
    outcome = invoke(adapter, BackendState(), call, adapter.declared)
    if "y" not in outcome.outputs:
        raise RuntimeError(f"{adapter.name}: {outcome.problems[0].message}")
    exact = {name: values.astype(np.float64) for name, values in call.arrays.items()}
    arithmetic = Arithmetic(case.dtype, "worst-case")
    want, bound = Truth(case, groups_of(case), exact, adapter.declared, arithmetic).y()
    judged = np.isfinite(bound)
    error, bound = np.abs(outcome.outputs["y"] - want)[judged], bound[judged]
    worst = np.argmax(error / bound)  # The first NaN, if there is one.
    finite = float(error[worst]) if np.isfinite(error[worst]) else None
    return Point(offset, finite, float(bound[worst]))
