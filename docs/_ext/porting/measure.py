"""Finding each framework's defaults by running its layers."""

import os
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np

from normspec.files import write_atomically
from normspec_adapters.arrays import load_library
from normspec_adapters.operators import DTYPES
from porting.defaults import PATH, Defaults, Measured, Running
from porting.frameworks import (
    CHANNELS,
    FRAMEWORKS,
    OPERATORS,
    PARAMETERS,
    STATISTICS,
    Framework,
    Options,
    shape,
)

GROUPS = 4
"""For a GroupNorm with no default number."""


class Probe:
    """A layer in training, built for inputs like `x`."""

    def __init__(
        self, framework: Framework, x: np.ndarray, groups: int | None, options: Options
    ) -> None:
        self.framework, self.library = framework, load_library(framework.library)
        self.names: dict[str, Any] = {"np": np, "x": x, "training": True}
        self.run([*framework.imports, *framework.build(framework.arguments(groups, options))])

    def run(self, lines: list[str]) -> None:
        exec("\n".join(lines), self.names)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        self.names["x"] = self.library.put(x)
        self.run(self.framework.call("x"))
        return self.library.get(self.names["y"]).astype(np.float64)

    def read(self, role: str) -> np.ndarray | None:
        """A copy of one of its arrays, or None if it has no such array."""
        with suppress(AttributeError, KeyError, TypeError):
            self.run(self.framework.read([role]))
            return self.names[role] if np.shape(self.names[role]) == (CHANNELS,) else None
        return None


def record() -> None:
    os.environ["KERAS_BACKEND"] = "jax"
    found = Measured(
        versions={name: version(kind.package) for name, kind in FRAMEWORKS.items()},
        defaults={
            name: {op: measure(kind(op, "layer")) for op in OPERATORS}
            for name, kind in FRAMEWORKS.items()
        },
    )
    PATH.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(PATH, msgspec.json.format(msgspec.json.encode(found), indent=1) + b"\n")


def measure(framework: Framework) -> Defaults:
    # Axis 1 and the last have one size, so that the layer takes x whichever it looks to.
    sizes = (2, CHANNELS, 2, CHANNELS) if len(shape(framework.op)) == 4 else (2, CHANNELS, CHANNELS)
    x = np.random.default_rng(0).normal(size=sizes).astype(np.float32)
    try:
        groups, layer = None, Probe(framework, x, None, {})
    except TypeError:  # The number of groups is required.
        groups, layer = GROUPS, Probe(framework, x, GROUPS, {})
    axis, shared = _channels(layer, x)
    grouped = framework.op == "group_norm"
    roles = [*PARAMETERS, *STATISTICS * framework.stateful]
    return Defaults(
        eps=_eps_by_dtype(framework, axis, groups),
        channel_axis=axis,
        roles=[role for role in roles if layer.read(role) is not None],
        groups=CHANNELS // int(shared.sum()) if grouped and not groups else None,
        interleaved=grouped and not shared[1],
        running=_running(framework, axis) if framework.stateful else None,
    )


def _channels(layer: Probe, x: np.ndarray) -> tuple[int, np.ndarray]:
    """The channel axis, and which channels share statistics with the first."""
    moved = x.copy()
    moved.flat[0] += 1000
    changed = (layer(moved) != layer(x))[0]
    along = {1: changed.reshape(CHANNELS, -1)[:, 0], -1: changed.reshape(-1, CHANNELS)[0]}
    # LayerNorm and RMSNorm span their channels, where the others span the rest of an image.
    (axis,) = (axis for axis in along if along[axis].all() == (x.ndim == 3))
    return axis, along[axis]


def _eps_by_dtype(framework: Framework, axis: int, groups: int | None) -> dict[str, float]:
    found = {dtype: _eps(framework, axis, groups, dtype) for dtype in DTYPES}
    usual = found["float32"]
    # In 16 bits the output shows ε to a few per cent.
    differing = {dtype: eps for dtype, eps in found.items() if abs(eps / usual - 1) > 0.1}
    return {"float32": usual} | differing


def _eps(framework: Framework, axis: int, groups: int | None, dtype: str) -> float:
    """For x = ±a in every group, y = a / √(a² + ε), which shows ε once a² is well below it."""
    sizes = [4 if size in (3, 5) else size for size in shape(framework.op, axis)]
    signs = (-1.0) ** np.indices(sizes).sum(axis=0)
    options: Options = {"dtype": framework.dtype.format(dtype)} if framework.dtype else {}
    with load_library(framework.library).scope(dtype):
        layer = Probe(framework, signs.astype(dtype), groups, options)
        for a in 4.0 ** -np.arange(2, 32):
            if (y := float(layer((a * signs).astype(dtype)).flat[0])) < 0.5:
                return float(f"{(a / y) ** 2 - a**2:.5g}")
    raise RuntimeError(f"{framework.layer.name} shows no ε in {dtype}.")


def _running(framework: Framework, axis: int) -> Running:
    x = np.random.default_rng(0).normal(1, 3, shape(framework.op, axis)).astype(np.float32)
    first = np.take(x, 0, axis).astype(np.float64)

    def shares(options: Options) -> tuple[float, float]:
        """How much of the batch's mean, and of its biased variance, one step adds to zeros."""
        layer = Probe(framework, x, None, options)
        layer.names |= dict.fromkeys(STATISTICS, np.zeros(CHANNELS, np.float32))
        layer.run(framework.write([*STATISTICS]))
        layer(x)
        layer.run(framework.read([*STATISTICS]))
        return layer.names["mean"][0] / first.mean(), layer.names["var"][0] / first.var()

    of_mean, of_var = shares({})
    return Running(
        batch_share=float(f"{of_mean:.4g}"),
        momentum={0.25: "new", 0.75: "old"}[round(shares({"momentum": 0.25})[0], 3)],
        unbiased={0: False, 1: True}[round((of_var / of_mean - 1) * (first.size - 1), 2)],
    )
