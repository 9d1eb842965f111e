"""Ways to leave out the parts of a run that a test does not read."""

from contextlib import contextmanager
from unittest.mock import patch

from normspec.diagnosis.faults import unexplained
from normspec.runner.ledger import Ledger
from normspec.runner.worker import Worker


def undiagnosed():
    """Failures are then reported as they were found."""
    return patch.object(Worker, "explain", lambda _, findings: [*map(unexplained, findings)])


@contextmanager
def ending_when_caught():
    """The same, and a search ends once it has made a MUST fail: it is then the start of a run."""
    with undiagnosed(), patch.object(Ledger, "never_gives", lambda own, _: bool(own.findings)):
        yield


def quick_first(run, *arguments, **options):
    """What `run` gives under the quick profile and, if more is asked for, the standard one."""
    return (run(*arguments, profile=profile, **options) for profile in ("quick", "standard"))
