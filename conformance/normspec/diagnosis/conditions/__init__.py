"""The whole condition of a failure: which calls fail, tested on fresh cases."""

from normspec.diagnosis.conditions.path import path_of
from normspec.diagnosis.conditions.terms import Condition
from normspec.diagnosis.conditions.values import on_values, with_values

__all__ = ["Condition", "on_values", "path_of", "with_values"]
