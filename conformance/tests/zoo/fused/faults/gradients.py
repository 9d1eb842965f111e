"""Terms that go missing in the gradients of modulation, the activation and the gate."""

from zoo.fused.faults.stages import SCALED, SHIFTED, activated
from zoo.fused.features import having
from zoo.fused.kinds import kind, tail, without_last_rows
from zoo.fused.norm import Fused
from zoo.generated.kinds import BACKWARD


@kind("gate", BACKWARD, name="dgate-lacks-second-term")
@kind("gate before", BACKWARD, name="dgate-before-lacks-second-term")
@kind("activation", BACKWARD, needs=activated("silu", "gelu", "gelu_tanh"))
class SlopeLacksSecondTerm(Fused):
    """The derivative of a · f(a) is taken to be f(a)."""

    def slope(self, name, a):
        return 1 if name is None else self.share(name, a)


@kind("gate", BACKWARD)
class DgateFromNormalised(Fused):
    """dgate is formed from h, without the weight and what follows it."""

    def gate_gradient(self, d, a):
        return super().gate_gradient(d, self.values().h)


@kind("gate before, residual", BACKWARD)
class DgateWithoutResidual(Fused):
    """dgate is formed from x, not from the sum."""

    def gate_gradient(self, d, a):
        return super().gate_gradient(d, self.load(self.call.x))


@kind("gate", BACKWARD)
@kind("gate before", BACKWARD, name="dx-not-gated")
class GradientNotGated(Fused):
    """The gradient passes the gate unchanged."""

    def through_gate(self, d):
        return d


@kind("gate", BACKWARD, name="dweight-ignores-gate")
@kind("activation", BACKWARD, name="dweight-ignores-activation")
@kind("modulation", BACKWARD, needs=(SCALED,), name="dweight-ignores-scale")
class DweightFromDy(Fused):
    """dweight is formed from dy as it came."""

    def weight_gradient(self, dy, h):
        return super().weight_gradient(self.load(self.call.dy), h)


@kind("gate, bias", BACKWARD, name="dbias-ignores-gate")
@kind("modulation, bias", BACKWARD, needs=(SCALED,), name="dbias-ignores-scale")
class DbiasFromDy(Fused):
    """dbias is the sum of dy as it came."""

    def bias_gradient(self, dy):
        return super().bias_gradient(self.load(self.call.dy))


@kind("activation", BACKWARD, needs=activated("silu", "gelu", "gelu_tanh"))
class SlopeAtOutput(Fused):
    """The activation's derivative is taken at its result."""

    def through_activation(self, d, values):
        return d * self.slope(self.activation(), values.activated)


@kind("activation, bias", BACKWARD)
class SlopeWithoutBias(Fused):
    """The activation's argument is recomputed without the bias."""

    def through_activation(self, d, values):
        return d * self.slope(self.activation(), self.modulate(values.affine - self.bias()))


@kind("modulation", BACKWARD, needs=(SCALED,))
class GradientNotScaled(Fused):
    """The gradient is not multiplied by 1 + scale."""

    def through_modulation(self, d):
        return d


@kind("modulation", BACKWARD, needs=(SCALED,))
class DscaleFromNormalised(Fused):
    """dscale is formed from h, without the weight and bias."""

    def scale_gradient(self, d, values):
        return super().scale_gradient(d, values._replace(affine=values.h))


@kind("modulation, bias", BACKWARD, needs=(SCALED,))
class DscaleLacksBias(Fused):
    """dscale is formed without the bias."""

    def scale_gradient(self, d, values):
        return super().scale_gradient(d, values._replace(affine=values.affine - self.bias()))


@kind("modulation", BACKWARD, needs=(SCALED, SHIFTED))
class DshiftScaled(Fused):
    """dshift is summed after the gradient is multiplied by 1 + scale."""

    def shift_gradient(self, d):
        return super().shift_gradient(self.through_modulation(d))


@kind("modulation, activation", BACKWARD, needs=(SHIFTED,))
class DshiftIgnoresActivation(Fused):
    """dshift is the sum of dy as it came."""

    def shift_gradient(self, d):
        return super().shift_gradient(self.load(self.call.dy))


@kind("modulation", BACKWARD, **tail("rows"))
class ModulationSumsLoseLastRows(Fused):
    """dscale and dshift leave out the last groups."""

    def summed_like(self, terms, like):
        return super().summed_like(without_last_rows(terms, self.block), like)


@kind("modulation", BACKWARD, needs=(having("modulation", ("each example",)),))
class ModulationSumsPoolExamples(Fused):
    """Each example's dscale and dshift hold the sum over all of them."""

    def summed_like(self, terms, like):
        return super().summed_like(terms, like[:1]).repeat(len(like), axis=0)
