"""The reference as a target, for libraries that have no normalisation operators of their own."""

import normspec_reference
from normspec_adapters.adapter import Adapter


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[getattr(normspec_reference, each) for each in normspec_reference.__all__],
        arrays=arrays,
        jit=arrays == "jax",
        note=f"normspec's reference on {arrays.partition(':')[0]} arrays",
    )
