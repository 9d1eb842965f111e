"""The stages that a fused kernel puts round the definition, and their derivatives.

They only add, multiply and activate, so they run on anything that does: on arrays, and on values
that carry a bound on their error.
"""

from typing import NamedTuple, Protocol

from normspec_reference.definition import Array


class Activates(Protocol):
    def value(self, name: str, a: Array) -> Array: ...
    def slope(self, name: str, a: Array) -> Array: ...


class Stages(NamedTuple):
    """Modulate, activate and gate, in that order. One whose arguments are None is left out."""

    f: Activates
    scale: Array | None = None
    shift: Array | None = None
    activation: str | None = None
    gate: Array | None = None

    def forward(self, a: Array) -> Array:
        """f(a · (1 + scale) + shift) · SiLU(gate)."""
        a = self._activated(self._modulated(a))
        return a if self.gate is None else a * self.f.value("silu", self.gate)

    def backward(self, d: Array, a: Array) -> tuple[Array, dict[str, Array]]:
        """The gradient of `a`, and each element's term of the other gradients.

        `d` is the gradient that arrives at the result.
        """
        modulated, terms = self._modulated(a), {}
        if self.gate is not None:
            terms["dgate"] = d * self._activated(modulated) * self.f.slope("silu", self.gate)
            d = d * self.f.value("silu", self.gate)
        if self.activation is not None:
            d = d * self.f.slope(self.activation, modulated)
        if self.shift is not None:
            terms["dshift"] = d
        if self.scale is not None:
            terms["dscale"] = d * a
            d = d * (1 + self.scale)
        return d, terms

    def _modulated(self, a: Array) -> Array:
        a = a if self.scale is None else a * (1 + self.scale)
        return a if self.shift is None else a + self.shift

    def _activated(self, a: Array) -> Array:
        return a if self.activation is None else self.f.value(self.activation, a)
