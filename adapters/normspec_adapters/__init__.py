"""What normspec needs to know about a backend, and the backends that it knows already."""

from normspec_adapters.adapter import Adapter
from normspec_adapters.conventions import Conventions
from normspec_adapters.errors import NotApplicable, SetupError, Unsupported
from normspec_adapters.limits import Limits

__all__ = ["Adapter", "Conventions", "Limits", "NotApplicable", "SetupError", "Unsupported"]
