"""The kinds of backend, by which the site's tables are divided."""

from collections.abc import Sequence

from normspec.render.tables.runs import Run
from normspec.results.records import Backend
from normspec_adapters.devices import INTERPRETED

ON_GPU, IN_INTERPRETER, OTHERS = "On a GPU", "GPU kernels, interpreted on a CPU", "Others"
# Each group, in order, with what the names of its backends on a CPU start with.
GROUPS = {
    "Frameworks, on a CPU": (
        "torch", "jax", "flax", "equinox", "keras", "tensorflow", "mlx", "tinygrad",
    ),
    "Runtimes": ("onnxruntime", "openvino", "ggml"),
    "Model code": ("transformers", "timm", "diffusers"),
    IN_INTERPRETER: (),
    ON_GPU: (),
    OTHERS: (),
    "normspec's reference": ("numpy", "reference"),
}  # fmt: skip


def grouped(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Those that were run, by group and by name."""
    groups: dict[str, list[Run]] = {name: [] for name in GROUPS}
    for run in sorted(runs, key=lambda run: run.name):
        if run.report is not None:
            groups[_group(run.report.backend)].append(run)
    return {name: its for name, its in groups.items() if its}


def _group(backend: Backend) -> str:
    if backend.arrays.endswith(INTERPRETED):
        return IN_INTERPRETER
    if backend.device != "cpu":
        return ON_GPU
    return next(
        (name for name, starts in GROUPS.items() if backend.name.startswith(starts)), OTHERS
    )
