"""Kernels on which the suite is scored.

All but those in faults/paths.py were written from the specification alone.
FAULTY kernels each break a MUST in one way, IMPOLITE ones each break one SHOULD and nothing
else, and HONEST ones meet every MUST, each by different arithmetic.
"""

from zoo import faults, honest, impolite
from zoo.kernel import FAULTY, HONEST, IMPOLITE, Kernel

__all__ = ["FAULTY", "HONEST", "IMPOLITE", "Kernel", "faults", "honest", "impolite"]
