"""A `torch.nn.Module`."""

from copy import deepcopy
from typing import Any

import torch

from normspec_adapters.layers.held import Arrays, Held, mode_keywords


def hold(layer: Any, shape: tuple[int, ...] | None, dtype: str | None, device: str) -> Held:
    with torch.inference_mode(False):  # or its tensors could not be saved for a backward
        module = deepcopy(layer).requires_grad_(False)
        module.to(device=device or None, dtype=dtype and getattr(torch, dtype))
    buffers = dict(module.named_buffers())
    own = dict(module.named_parameters()) | buffers

    def call(x: Any, arrays: Arrays, training: bool) -> tuple[Any, Arrays]:
        if module.training != training:
            module.train(training)
        # A layer updates its buffers in place, or assigns them, which leaves them in this dict.
        given = arrays | {name: arrays.get(name, own[name]).clone() for name in buffers}
        return torch.func.functional_call(module, given, x, modes[training]), own | given

    modes = {mode: mode_keywords(module.forward, mode) for mode in (True, False)}
    where = next((str(array.device) for array in own.values()), device or "cpu")
    library = f"torch:{where}".removesuffix(":cpu")
    return Held(call, own, module, library, training=module.training)
