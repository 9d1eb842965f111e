"""Options for `normspec.suite`, and its part of pytest's summary.

Every pytest run loads this plugin, so it imports nothing.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest

# Tests tell the plugin things by user properties, which also cross from xdist's workers.
SEEN, SHOWN, NOTE = "normspec-seen", "normspec-shown", "normspec-note"


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("normspec")
    group.addoption("--normspec-profile", choices=("quick", "standard", "thorough"))
    group.addoption("--normspec-seed", metavar="N", type=int, help="the seed of the cases")
    group.addoption("--normspec-strict", action="store_true", help="fail on a SHOULD too")
    group.addoption(
        "--normspec-fail-on",
        choices=("crash", "wrong", "fragile", "imprecise"),
        help="fail only on this rank or worse",
    )


def pytest_configure(config: "pytest.Config") -> None:
    if not hasattr(config, "workerinput"):  # An xdist worker sees only some of the tests.
        config.pluginmanager.register(_Summary())


class _Summary:
    """Prints the notes, and fails a session in which a fault was seen and failed no test.

    A fault that does not recur may show in one worker, while its test runs in another.
    """

    def __init__(self) -> None:
        self._told: dict[str, dict[str, None]] = {SEEN: {}, SHOWN: {}, NOTE: {}}

    def pytest_runtest_logreport(self, report: "pytest.TestReport") -> None:
        for name, text in report.user_properties:
            if name in (SEEN, SHOWN, NOTE):
                self._told[name][str(text)] = None

    def pytest_sessionfinish(self, session: "pytest.Session") -> None:
        if self._unshown() and not session.exitstatus:
            session.exitstatus = 1

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._told[NOTE] or self._unshown():
            terminalreporter.section("normspec")
        for note in self._told[NOTE]:
            terminalreporter.line(note, yellow=True)
        for fault in self._unshown():
            terminalreporter.line(
                f"A fault was seen, and its test did not fail:\n{fault}", red=True
            )

    def _unshown(self) -> list[str]:
        return [fault for fault in self._told[SEEN] if fault not in self._told[SHOWN]]
