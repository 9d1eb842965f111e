"""The cases of each clause, area by area."""

from importlib import import_module

from normspec.clauses.check import REGISTERED as CHECKS
from normspec.clauses.spec import AREAS

__all__ = ["CHECKS"]

for _area in AREAS:
    import_module(f"{__name__}.{_area}")
