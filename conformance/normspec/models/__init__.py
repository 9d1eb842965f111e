"""Judging the norm layers of a whole model, on its own activations."""

from normspec.models.auditing import Audit, audit
from normspec.models.comparing import Comparison, compare

__all__ = ["Audit", "Comparison", "audit", "compare"]
