"""Where a 16-bit layer rounds."""

from contextlib import suppress
from itertools import product
from math import prod

import numpy as np

from normspec.layers.calls import Call
from normspec.layers.probe import Probe
from normspec.oracle.judge import judge, observed_order
from normspec.tensors.reading import read_outcome
from normspec_adapters import Conventions, SetupError


def order_of_rounding(probe: Probe, call: Call, eps: float) -> str | None:
    """The order in which the layer rounds, or None if it has no weight that shows one.

    It is given other weights and no bias, since beside weights of 1 all orders are the same.
    """
    size, rng = call.size(probe.shape), np.random.default_rng(0)
    if not probe.dtype.endswith("16") or call.axes is None or call.x != "x":
        return None
    zeros = {name: np.zeros(array.shape) for name, array in probe.contents.biases}
    weights = [(n, array) for n, array in probe.contents.weights if prod(array.shape) == prod(size)]
    for (name, stored), scale in product(weights, ("plain", "one-plus")):
        with suppress(SetupError):
            other, given = probe.holding(zeros | {name: rng.uniform(0.5, 2, stored.shape)})
            # So large that the doubt about ε is of no account.
            x = (8 * rng.normal(size=probe.shape)).astype(probe.dtype)
            keywords = call.keywords | {"eps": eps, "weight": given[name].reshape(size)}
            outcome = read_outcome(call.op, other.raw(x), [x], keywords)
            promoted = outcome.outputs["y"].dtype != x.dtype
            conventions = Conventions().declare(
                {"weight": scale, "output_dtype": "promoted" if promoted else "input"}
            )
            if order := observed_order(judge(outcome, conventions), conventions):
                return order
    return None
