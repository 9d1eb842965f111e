"""What was found of one normalisation layer."""

from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal, get_args

from normspec.cases.matrix import Array
from normspec.models.reading import Reading

Verdict = Literal["wrong", "differs", "unknown", "fragile", "imprecise", "unjudged", "pass"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""The gravest first."""


@dataclass(eq=False)
class Norm:
    """One layer of a model, and how it fared on the run."""

    path: str
    """Where it is in the model."""
    kind: str
    """The name of its class."""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    """Of x, in its first call."""
    reading: Reading | None = None
    """What it computes, if that is known."""
    findings: list[tuple[Verdict, str]] = field(default_factory=list)
    """Why it does not pass."""
    cautions: dict[str, str] = field(default_factory=dict)
    """How it is near trouble, by topic. They do not change the verdict."""
    ratio: float = 0.0
    """The largest error over bound."""
    peak: float = 0.0
    """The largest ``|x|``."""
    lean: float = 0.0
    """The largest ``|μ| / sqrt(σ² + ε)`` of a group."""
    eps_share: float = 0.0
    """The largest ε / (σ² + ε) of a group."""
    outline: tuple[float, ...] = field(default=(), repr=False)
    """A few statistics of x in its first call, which no layout changes."""
    arrays: dict[str, Array] = field(default_factory=dict, repr=False)
    """Its weight, bias and running statistics."""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def verdict(self) -> Verdict:
        """The gravest of its findings, or "pass"."""
        return min((each for each, _ in self.findings), key=VERDICTS.index, default="pass")

    @property
    def size(self) -> int:
        return prod(self.shape)

    def add(self, verdict: Verdict, reason: str) -> None:
        if (verdict, reason) not in self.findings:
            self.findings.append((verdict, reason))
