"""Options for `normspec.suite`, and its part of pytest's summary.

Every pytest run loads this plugin, so it imports nothing else.
"""

from collections.abc import Generator
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("normspec")
    group.addoption("--normspec-profile", choices=("quick", "standard", "thorough"))
    group.addoption("--normspec-seed", metavar="N", type=int, help="the seed of the cases")
    group.addoption("--normspec-strict", action="store_true", help="fail on a SHOULD too")
    group.addoption(
        "--normspec-fail-on",
        choices=("crash", "wrong", "fragile", "imprecise"),
        help="fail only on this rank or worse",
    )


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # An xdist worker sees only some of the tests.
        config.pluginmanager.register(_Summary())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """What a test leaves on its item goes on its report, which crosses from xdist's workers."""
    outcome = yield
    if told := vars(item).pop("normspec", None):
        outcome.get_result().normspec = told


class _Summary:
    """Prints the notes, and fails a session in which a fault was seen and failed no test.

    A fault that does not recur may show in one worker, while its test runs in another.
    """

    def __init__(self) -> None:
        self._told: dict[str, dict[str, None]] = {"seen": {}, "shown": {}, "notes": {}}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for kind, texts in getattr(report, "normspec", {}).items():
            self._told[kind] |= dict.fromkeys(texts)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._unshown() and not session.exitstatus:
            session.exitstatus = 1

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._told["notes"] or self._unshown():
            terminalreporter.section("normspec")
        for note in self._told["notes"]:
            terminalreporter.line(note, yellow=True)
        for fault in self._unshown():
            terminalreporter.line(
                f"A fault was seen, and its test did not fail:\n{fault}", red=True
            )

    def _unshown(self) -> list[str]:
        return [fault for fault in self._told["seen"] if fault not in self._told["shown"]]
