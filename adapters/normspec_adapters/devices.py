"""The one device that is normspec's own."""

INTERPRETED = "interpreted"
"""A CPU on which kernels for a GPU run in an interpreter."""
FOR_TRITON = (
    f"Triton kernels take --arrays torch:cuda or, with no GPU, --arrays torch:{INTERPRETED}."
)


def is_interpreted(arrays: str) -> bool:
    """Whether ``LIBRARY[:DEVICE]`` names it."""
    return arrays.partition(":")[2].strip().lower() == INTERPRETED
