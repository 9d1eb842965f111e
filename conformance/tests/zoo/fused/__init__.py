"""Fused kernels, written from the interface alone; importing this enters them in the zoo."""

from zoo.fused import breaks, faults, honest

__all__ = ["breaks", "faults", "honest"]
