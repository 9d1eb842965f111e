"""Faults in modulation, the activation and the gate."""

import numpy as np

from zoo.fused.features import having
from zoo.fused.kinds import kind, tail
from zoo.fused.norm import Fused
from zoo.generated.kinds import FORWARD, FUNCTIONS, centred
from zoo.generated.paths import ABSENT

SCALED, SHIFTED = having("scale"), having("shift")
EACH_EXAMPLE = having("modulation", ("each example",))


def activated(*names):
    return (having("activation", names),)


@kind("modulation", FUNCTIONS, needs=(SCALED,))
class ScaleWithoutOne(Fused):
    """It multiplies by scale, not by 1 + scale."""

    def factor(self):
        return super().factor() - (self.call.scale is not None)


@kind("modulation", needs=(SCALED, SHIFTED))
class ScaleAndShiftSwapped(Fused):
    """The scale is taken for the shift."""

    def modulate(self, a):
        return a * (1 + self.shift()) + self.broadcast(self.call.scale)


@kind("modulation", needs=(SCALED, SHIFTED))
class ShiftBeforeScale(Fused):
    """The shift is scaled too."""

    def modulate(self, a):
        return (a + self.shift()) * self.factor()


@kind("modulation", needs=(having("scale", ABSENT), SHIFTED))
class ShiftNeedsScale(Fused):
    """Without a scale, the shift is ignored."""

    def modulate(self, a):
        return a


@kind("modulation", centred(FORWARD), needs=(SCALED, having("bias")))
class BiasNotScaled(Fused):
    """The scale is folded into the weight, but not into the bias."""

    def modulate(self, a):
        return super().modulate(a - self.bias()) + self.bias()


@kind("modulation", FUNCTIONS, needs=(EACH_EXAMPLE,))
class ModulatesByFirstExample(Fused):
    """Every example gets the scale and shift of the first."""

    def broadcast(self, a):
        return super().broadcast(None if a is None else a[:1])


@kind("modulation", FUNCTIONS, needs=(EACH_EXAMPLE,))
class ModulatesByRemainder(Fused):
    """A group's example is found by a remainder in place of a quotient."""

    def broadcast(self, a):
        rows, examples = super().broadcast(a), len(self.call.x)
        if a is None or not rows.size:
            return rows
        return rows[np.arange(len(rows)) % examples * (len(rows) // examples)]


@kind("activation", FUNCTIONS, needs=activated("gelu", "gelu_tanh"))
class OtherGelu(Fused):
    """gelu and gelu_tanh are taken for each other."""

    def activation(self):
        name = super().activation()
        return {"gelu": "gelu_tanh", "gelu_tanh": "gelu"}.get(name, name)


@kind("activation", needs=activated("gelu", "gelu_tanh"))
class QuickGelu(Fused):
    """Either GELU is a · sigmoid(1.702 a)."""

    def activate(self, a):
        return a * self.sigmoid(1.702 * a)


@kind("activation", data="large weight", needs=activated("relu"))
class ReluStopsAtSix(Fused):
    """relu is relu6."""

    def activate(self, a):
        return np.clip(a, 0, 6)


@kind("activation", data="large weight", needs=activated("silu", "gelu_tanh"))
@kind("gate", FUNCTIONS, data="large gate", name="gate-overflows")
class SigmoidOverflows(Fused):
    """The sigmoid is exp(a) / (1 + exp(a))."""

    def sigmoid(self, a):
        return np.exp(a) / (1 + np.exp(a))


@kind("activation", **tail("width"))
class TailNotActivated(Fused):
    """The loop over the last elements has no activation."""

    def activate(self, a):
        tail = np.arange(a.shape[1]) >= a.shape[1] // self.block * self.block
        return np.where(tail, a, super().activate(a))


@kind("activation, modulation")
class ActivatesBeforeModulating(Fused):
    """The activation comes before the scale and shift."""

    def modulate(self, a):
        return super().modulate(super().activate(a))

    def activate(self, a):
        return a


@kind("activation, gate")
class ActivatesAfterGating(Fused):
    """The activation comes after the gate."""

    def result(self, values):
        return self.blank(self.activate(self.gated(values.modulated)))


@kind("gate", FUNCTIONS)
@kind("gate before", FUNCTIONS, name="gate-before-by-sigmoid")
class GateBySigmoid(Fused):
    """The gate is the sigmoid, not SiLU."""

    def opening(self):
        return self.sigmoid(self.load(self.call.gate))


@kind("gate")
class GateByGelu(Fused):
    """The gate is GELU, not SiLU."""

    def opening(self):
        return self.apply("gelu", self.load(self.call.gate))


@kind("gate", data="large gate", choices={"ceiling": (7, 10, 20)})
class GateClamped(Fused):
    """The gate is clamped before its product with the sigmoid, and not only inside it."""

    def opening(self):
        return self.apply("silu", np.minimum(self.load(self.call.gate), self.ceiling))


@kind("gate", FUNCTIONS, name="gates-before-undeclared")
@kind("gate before", FUNCTIONS, name="gates-after-though-declared")
class GateOnWrongSide(Fused):
    """The gate is on the other side of the norm."""

    def __init__(self, call):
        super().__init__(call)
        self.gates_before, self.gates_after = self.gates_after, self.gates_before


@kind("gate", centred(FORWARD), needs=(having("bias"),))
class BiasNotGated(Fused):
    """The bias is added after the gate."""

    def gated(self, a):
        return super().gated(a - self.bias()) + self.bias()
