"""Kernels on which the suite is scored.

All but those in faults/paths.py were written from the specification alone.
FAULTY kernels each break a MUST in one way, MISS_A_SHOULD ones each break one SHOULD and nothing
else, and HONEST ones meet every MUST, each by different arithmetic.
"""

from zoo import faults, honest, misses_should
from zoo.kernel import FAULTY, HONEST, MISS_A_SHOULD, Kernel

__all__ = ["FAULTY", "HONEST", "MISS_A_SHOULD", "Kernel", "faults", "honest", "misses_should"]
