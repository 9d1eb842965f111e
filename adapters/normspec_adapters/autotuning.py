"""Running Triton kernels without timing them first."""

from typing import Any
from unittest.mock import patch

from triton.runtime.autotuner import Autotuner


def without_autotuning() -> Any:
    """A patch under which a kernel takes the middle one of the configurations that suit it."""
    tuned = Autotuner.run

    def run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        self.nargs = dict(zip(self.arg_names, arguments, strict=False))
        fit = self.prune_configs(keywords)
        # Triton does not time a choice of one.
        with patch.object(self, "configs", [fit[len(fit) // 2]]):
            return tuned(self, *arguments, **keywords)

    return patch.object(Autotuner, "run", run)
