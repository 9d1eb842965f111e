"""Audit pretrained models, sound and with planted faults, and print the figures of docs/models.md.

python conformance/benchmarks/models.py [verdicts squares port speed memory]

The models are downloaded from the Hugging Face hub, about 1.2 GB in all. Linux only.
"""

import ctypes
import random
import re
import sys
import time
import timeit
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers
from torch import nn

import normspec

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESNET = "microsoft/resnet-50"
MODELS = (RESNET, SMOLLM, "google-t5/t5-small", "openai-community/gpt2")
TEXT = (Path(__file__).resolve().parents[2] / "spec/operators.md").read_text(encoding="utf-8")
FAULTS = (
    "ε ten times as large",
    "no ε",
    "ε outside the root",
    "divisor n − 1",
    "centring added or left out",
    "1 + weight",
    "weight ignored",
    "bias ignored",
    "statistics over other elements",
    "squares in float16",
    "last row unscaled in a batch of one",
)


def load(name, dtype, tokens=16):
    """A model, and the keywords to call it with."""
    model = transformers.AutoModel.from_pretrained(name, dtype=dtype)
    for each in model.modules():
        if isinstance(each, transformers.Conv1D):  # A CPU is slow on its layout in 16 bits.
            each.weight.data = each.weight.T.contiguous().T
    if name == RESNET:
        image = nn.functional.interpolate(torch.randn(1, 3, 8, 8), 64, mode="bilinear")
        return model, {"pixel_values": image.to(dtype)}
    ids = tokenised(name, tokens)
    return model, {"input_ids": ids} | ({"decoder_input_ids": ids} if "t5" in name else {})


def tokenised(name, tokens):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return tokenizer(TEXT, return_tensors="pt", truncation=True, max_length=tokens).input_ids


def forward(layer, fault, x):
    """The layer written out again, with one fault or none."""
    of_batch, wide = isinstance(layer, nn.BatchNorm2d), x.float()
    centres = of_batch or isinstance(layer, nn.LayerNorm)
    centres ^= fault == "centring added or left out"
    along = (-1, 1, 1) if of_batch else (-1,)
    if of_batch and fault != "statistics over other elements":
        mean, variance = (a.float().view(along) for a in (layer.running_mean, layer.running_var))
        deviations = wide - centres * mean
    else:
        other = (0, 2, 3) if of_batch else (-2, -1)
        axes = other if fault == "statistics over other elements" else -1
        deviations = wide - centres * wide.mean(axes, keepdim=True)
        squares = deviations.half() if fault == "squares in float16" else deviations
        variance = squares.square().float().mean(axes, keepdim=True)
    if fault == "divisor n − 1":
        variance = variance * x.shape[-1] / (x.shape[-1] - 1)
    eps = getattr(layer, "eps", None) or layer.variance_epsilon
    eps *= {"ε ten times as large": 10, "no ε": 0}.get(fault, 1)
    root = variance.sqrt() + eps if fault == "ε outside the root" else (variance + eps).sqrt()
    y = deviations / root
    if fault == "last row unscaled in a batch of one" and len(x) == 1:
        y[..., -1, :] = deviations[..., -1, :]
    if fault != "weight ignored":
        y = y * (layer.weight.float().view(along) + (fault == "1 + weight"))
    if getattr(layer, "bias", None) is not None and fault != "bias ignored":
        y = y + layer.bias.view(along)
    return y.to(layer.weight.dtype)


def applies(fault, layer, dtype):
    takes_statistics = not isinstance(layer, nn.BatchNorm2d)
    return {
        "divisor n − 1": takes_statistics,
        "bias ignored": hasattr(layer, "bias"),
        "squares in float16": takes_statistics and dtype == torch.float16,
    }.get(fault, True)


def verdicts():
    """Each fault by itself, in a layer drawn at random. Only that layer may be blamed."""
    print("| Model | dtype | Sound layers that pass | Faults found | Missed | Others blamed |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in MODELS:
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            model, inputs = load(name, dtype)
            norms = {p: m for p, m in model.named_modules() if "Norm" in type(m).__name__}
            draw = partial(random.Random(f"{name} {dtype}").choice, [*norms])
            sound = normspec.audit(model, **inputs)
            assert {each.path for each in sound.layers} == norms.keys(), sound
            faults = [each for each in FAULTS if applies(each, norms[draw()], dtype)]
            missed, blamed = [], []
            for fault in (None, *faults):
                path = draw()
                with patch.object(norms[path], "forward", partial(forward, norms[path], fault)):
                    found = {each.path for each in normspec.audit(model, **inputs).faults}
                missed += [f"{fault} in {path}"] * bool(fault and path not in found)
                blamed += [f"{each} for {fault}" for each in found - {fault and path}]
            passes = sum(each.verdict == "pass" for each in sound.layers)
            cells = [name, str(dtype).removeprefix("torch."), f"{passes} of {len(norms)}"]
            cells += [f"{len(faults) - len(missed)} of {len(faults)}"]
            print("|", " | ".join([*cells, "; ".join(missed), "; ".join(blamed)]), "|", flush=True)


def squares():
    """One fault in every layer, so that none has a sound sibling."""
    model, inputs = load(SMOLLM, torch.float16)
    for each in model.modules():
        if "Norm" in type(each).__name__:
            each.forward = partial(forward, each, "squares in float16")
    print(normspec.audit(model, **inputs))


def port():
    """A block that is ported to Flax with its defaults and then as suggested."""
    import jax
    from flax import linen

    class Port(linen.Module):
        settings: dict

        @linen.compact
        def __call__(self, x):
            x = linen.GroupNorm(**self.settings["GroupNorm_0"])(x)
            x = linen.relu(x) / 100
            x = linen.BatchNorm(use_running_average=True, **self.settings["BatchNorm_0"])(x)
            return linen.LayerNorm(**self.settings["LayerNorm_0"])(x)

    class Source(nn.Module):
        def __init__(self):
            super().__init__()
            self.group, self.batch = nn.GroupNorm(8, 64), nn.BatchNorm2d(64)
            self.layer = nn.LayerNorm(64)

        def forward(self, x):
            return self.layer(self.batch(self.group(x).relu() / 100).movedim(1, -1))

    source, x = Source().eval(), torch.randn(2, 64, 6, 5)
    last = x.movedim(1, -1).numpy()
    settings = {"GroupNorm_0": {}, "BatchNorm_0": {}, "LayerNorm_0": {}}
    for _ in ("with the defaults", "with the settings"):
        ported = Port(settings).bind(Port(settings).init(jax.random.key(0), last))
        result = normspec.compare(source, ported, x, port_inputs=last)
        apart = np.abs(ported(last) - source(x).detach().numpy()).max()
        print(f"{result}\nThe outputs are up to {apart:.2g} apart.\n")
        for each in result.differences:
            settings[each.port_path] |= each.setting


def speed():
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    ids = tokenised(SMOLLM, 512)
    theirs, ours = (
        min(timeit.repeat(partial(call, ids), timer=time.process_time, number=1, repeat=3))
        for call in (model, partial(normspec.audit, model))
    )
    print(f"On 512 tokens: forward {theirs:.2f} s, audit {ours:.2f} s, {ours / theirs:.2f} times")


def memory():
    """The peak over the forward's own, with ever more of the model's blocks."""
    model, inputs = load(SMOLLM, torch.float32, 512)
    blocks = model.layers
    for count in (2, 8, 30):
        model.layers = blocks[:count]
        theirs, ours = (
            peak(partial(call, **inputs, use_cache=False))
            for call in (model, partial(normspec.audit, model))
        )
        print(f"{2 * count + 1} norm layers: forward {theirs:.0f} MB, audit {ours:.0f} MB")


def peak(function):
    """How far the process's memory rises during a call, the second time."""

    def megabytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    function()
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what the last one freed
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    function()
    return megabytes("VmHWM") - before


SECTIONS = {each.__name__: each for each in (verdicts, squares, port, speed, memory)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"Unknown section {unknown.pop()!r}. Choose from: {', '.join(SECTIONS)}.")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
