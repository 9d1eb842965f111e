"""Judging the norm layers of a whole model, on its own activations."""

from normspec.models.auditing import Audit, audit
from normspec.models.comparing import Comparison, compare
from normspec.models.differences import Difference
from normspec.models.norm import Norm

__all__ = ["Audit", "Comparison", "Difference", "Norm", "audit", "compare"]
