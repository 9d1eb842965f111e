"""What a diagnosis is."""

from collections.abc import Callable
from typing import NamedTuple

from normspec.cases.case import Case
from normspec.diagnosis.experiment import Experiment
from normspec.reports.report import Cause


class Diagnosis(NamedTuple):
    """A cause that has been tested, and the test by which other failures can be put down to it."""

    cause: Cause
    explains: Callable[[Experiment, Case], bool]
