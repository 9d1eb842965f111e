"""The public signatures of the five operators and their gradients, as data."""

from typing import NamedTuple

OPS = ("layer_norm", "rms_norm", "batch_norm", "group_norm", "instance_norm")
DTYPES = ("float16", "bfloat16", "float32", "float64")
RUNNING = ("running_mean", "running_var")

FEATURES = frozenset({"axes", "channel_axis", "mask"})
"""Keywords that a backend's function may leave out, and so not have."""
STRUCTURAL = ("axes", "channel_axis", "num_groups", "training")
"""Keywords that a compiler must know the values of."""


class Signature(NamedTuple):
    """The names of a function's positional arrays, keywords and outputs."""

    arrays: tuple[str, ...]
    keywords: tuple[str, ...]
    outputs: tuple[str, ...]

    def __str__(self) -> str:
        keywords = ("mask=None" if name == "mask" else name for name in self.keywords)
        return f"({', '.join((*self.arrays, '*', *keywords))})"


def _backward(forward: Signature) -> Signature:
    return Signature(
        ("dy", *(name for name in forward.arrays if name != "bias")),
        tuple(name for name in forward.keywords if name != "momentum"),
        tuple(f"d{name}" for name in forward.arrays if name not in RUNNING),
    )


_AFFINE = ("x", "weight", "bias")
SIGNATURES = {
    "layer_norm": Signature(_AFFINE, ("axes", "eps", "mask"), ("y",)),
    "rms_norm": Signature(("x", "weight"), ("axes", "eps", "mask"), ("y",)),
    "batch_norm": Signature(
        (*_AFFINE, *RUNNING),
        ("channel_axis", "training", "momentum", "eps", "mask"),
        ("y", *RUNNING),
    ),
    "group_norm": Signature(_AFFINE, ("num_groups", "eps", "channel_axis", "mask"), ("y",)),
    "instance_norm": Signature(_AFFINE, ("eps", "channel_axis", "mask"), ("y",)),
}
SIGNATURES |= {f"{op}_backward": _backward(SIGNATURES[op]) for op in OPS}
