"""Kernels on which the suite is scored.

All but those in faults/paths.py were written from the specification alone.
FAULTY kernels each break a MUST in one way, MISS_A_SHOULD ones each break one SHOULD and nothing
else, and HONEST ones meet every MUST, each by different arithmetic. FAULTY_FUSED and
HONEST_FUSED hold those that offer more than the plain signatures.
"""

from zoo import faults, fused, honest, misses_should
from zoo.kernel import FAULTY, FAULTY_FUSED, HONEST, HONEST_FUSED, MISS_A_SHOULD, Kernel

__all__ = [
    "FAULTY",
    "FAULTY_FUSED",
    "HONEST",
    "HONEST_FUSED",
    "MISS_A_SHOULD",
    "Kernel",
    "faults",
    "fused",
    "honest",
    "misses_should",
]
