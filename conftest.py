"""What keeps the tests quick, in every folder."""

import compileall
import gc
from pathlib import Path

PACKAGES = (
    "reference/normspec_reference",
    "adapters/normspec_adapters",
    "conformance/normspec",
    "conformance/tests/zoo",
)


def pytest_configure(config):
    # Hundreds of processes import these, and under PYTHONDONTWRITEBYTECODE each would compile them.
    for package in PACKAGES if not hasattr(config, "workerinput") else ():
        compileall.compile_dir(Path(__file__).parent / package, quiet=1)


def pytest_runtest_setup():
    # The frameworks leave millions of objects, and each full collection would take seconds.
    gc.collect()
    gc.freeze()
