"""What normspec needs to know about a backend, and the backends that it knows already."""

from normspec_adapters.adapter import Adapter
from normspec_adapters.conventions import Conventions
from normspec_adapters.errors import NotApplicable, SetupError, Unsupported

__all__ = ["Adapter", "Conventions", "NotApplicable", "SetupError", "Unsupported"]
