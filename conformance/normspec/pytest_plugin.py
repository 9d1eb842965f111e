"""Options for `normspec.suite`. Every pytest run loads this plugin, so it imports nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("normspec")
    group.addoption("--normspec-profile", choices=("quick", "standard", "thorough"))
    group.addoption("--normspec-seed", metavar="N", type=int, help="the seed of the cases")
    group.addoption("--normspec-strict", action="store_true", help="fail on a SHOULD too")
