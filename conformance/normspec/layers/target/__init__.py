"""A configured layer as the target of a run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from normspec.layers.target.adapter import LayerAdapter, adapter_of
from normspec.layers.target.survival import without_fatal_calls
from normspec_adapters import Adapter
from normspec_adapters.targets import load_target

__all__ = ["LayerAdapter", "load", "without_fatal_calls"]


def load(
    target: Any,
    arrays: str | None = None,
    conventions: Mapping[str, str] | None = None,
    dtypes: Sequence[str] = (),
    shapes: Sequence[tuple[int, ...]] = (),
) -> Adapter:
    """Load any target. A layer is cast to `dtypes`, and identified on the first of `shapes`."""
    of_layer = partial(adapter_of, arrays=arrays, dtypes=dtypes, shape=next(iter(shapes), None))
    return load_target(target, arrays=arrays, conventions=conventions, of_layer=of_layer)
