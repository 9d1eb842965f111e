"""Which targets the site shows, and what docs/record.py has recorded of them."""

import re
from functools import cache
from pathlib import Path

import msgspec

from normspec.files import Stored, read_stored
from normspec.render.tables.runs import Run
from normspec.results.storage import load_reports
from normspec_adapters.backends import BUILTINS

DOCS = Path(__file__).resolve().parents[1]
RESULTS = DOCS / "results"

CPU_TARGETS = [name for name in BUILTINS if name != "cupy" and not name.endswith(":cuda")]
GPU_TARGETS = [
    "cupy",
    "torch:cuda",
    "docs/examples/cupy_kernel.py",
    "docs/examples/triton_kernel.py",
    *(name for name in BUILTINS if name.endswith(":cuda") and name != "torch:cuda"),
]
"""The most valuable first, since time on a GPU may run out."""


class Point(msgspec.Struct):
    """The element of y with the largest error over bound, at one mean/std."""

    offset: float
    error: float | None
    """Its absolute error, or None if it is not finite."""
    bound: float


class Curve(Stored, kw_only=True):
    """A backend's float32 LayerNorm error, as the mean grows beside the deviation."""

    format: str = "normspec-error-curve"
    format_version: int = 1
    width: int
    groups: int
    points: list[Point]


def slug(target: str) -> str:
    """A target as the name of its files and of its page."""
    return re.sub(r"[^\w-]+", "-", Path(target).name.removesuffix(".py"))


def report_path(target: str) -> Path:
    return RESULTS / f"{slug(target)}.json"


def curve_path(target: str) -> Path:
    return RESULTS / "curves" / f"{slug(target)}.json"


def report_paths() -> list[Path]:
    """Every recorded report: the CPU targets, any others, then the GPU targets."""
    cpu, gpu = ([*map(report_path, targets)] for targets in (CPU_TARGETS, GPU_TARGETS))
    others = sorted(set(RESULTS.glob("*.json")) - {*cpu, *gpu})
    return [path for path in (*cpu, *others, *gpu) if path.exists()]


@cache
def runs() -> list[Run]:
    """Each recorded run, then each GPU target that has none."""
    ran = [
        Run(report.backend.name, report, f"backends/{path.stem}.html")
        for path in report_paths()
        for report in load_reports(path)
    ]
    return ran + [Run(Path(each).name) for each in GPU_TARGETS if not report_path(each).exists()]


def curve(run: Run) -> Curve | None:
    """A run's error curve, if it has a float32 LayerNorm."""
    path = curve_path(Path(run.page).stem)
    return read_stored(path, Curve, "error curve") if path.exists() else None
