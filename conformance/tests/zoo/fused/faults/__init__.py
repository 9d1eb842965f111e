"""Ways in which fused kernels go wrong; importing a module enters its kinds in KINDS."""

from zoo.fused.faults import add, gradients, memory, parameters, stages, statistics, store
from zoo.fused.kinds import KINDS

__all__ = ["KINDS", "add", "gradients", "memory", "parameters", "stages", "statistics", "store"]
