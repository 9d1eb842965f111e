"""Single-fault kernels by area; importing a module enters its kernels in FAULTY."""

from zoo.faults import (
    accuracy,
    affine,
    axes,
    batch,
    eps,
    formula,
    gradient,
    mask,
    memory,
    paths,
    precision,
    running,
    size,
)

__all__ = [
    "accuracy",
    "affine",
    "axes",
    "batch",
    "eps",
    "formula",
    "gradient",
    "mask",
    "memory",
    "paths",
    "precision",
    "running",
    "size",
]
