"""The script that ports one framework's default layer to another framework."""

from typing import NamedTuple

from porting.defaults import Defaults, measured
from porting.frameworks import CHANNELS, FRAMEWORKS, PARAMETERS, Framework, Options, shape

GROUPS = 8
"""For a GroupNorm with no default number."""


class Script(NamedTuple):
    setup: list[str]
    """The lines that build the source layer, into which a reader loads trained arrays."""
    port: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.setup, "", *self.port])


def script(op: str, source: str, target: str) -> Script:
    old, new = FRAMEWORKS[source](op, "source"), FRAMEWORKS[target](op, "target")
    was, usual = (measured().defaults[name][op] for name in (source, target))
    groups = was.groups or GROUPS
    imports = {"import numpy as np", *old.imports, *new.imports}
    setup = [
        *sorted(imports, key=lambda line: (line.startswith("from"), line)),
        "",
        "# Small values, so that a wrong ε would show.",
        f"x = np.random.default_rng(0).normal(0, 0.003, {shape(op, was.channel_axis)})",
        'x = x.astype("float32")',
        *["training = False"] * old.stateful,
        "",
        f"# {old.title}, with its defaults. Load your trained arrays into it.",
        *old.build(old.arguments(None if was.groups else groups, {})),
    ]
    held = [role for role in was.roles if role != "bias" or new.layer.bias]
    before, after = _rearranging(was, usual, groups)
    if "bias" in was.roles and "bias" not in held:
        after.append(f"y = y + bias  # {new.title}'s layer has no bias.")
    port = [
        "# Its arrays, and its output.",
        *old.read(was.roles),
        *_call(old, "expected"),
        "",
        f"# The same layer in {new.title}.",
        *before,
        *new.build(new.arguments(groups, _options(new, was, usual))),
        *new.write(held),
        *_call(new, "y"),
        *after,
        "",
        "np.testing.assert_allclose(y, expected, atol=1e-4)",
    ]
    return Script(setup, port)


def _call(framework: Framework, result: str) -> list[str]:
    lines = framework.call(framework.array.format("x"))
    return [*lines, f"{result} = {framework.numpy.format('y')}"]


def _options(new: Framework, was: Defaults, usual: Defaults) -> Options:
    """The keywords that make the target's layer do what the source's does."""
    options: Options = {new.eps: was.eps["float32"]}
    if was.running and usual.running:
        options["momentum"] = usual.running.argument(was.running.batch_share)
    for role in PARAMETERS:
        switch = getattr(new.layer, role)
        if switch and (role in was.roles) != (role in usual.roles):
            options[switch] = role in was.roles
    return options | new.layer.as_target


def _rearranging(was: Defaults, usual: Defaults, groups: int) -> tuple[list[str], list[str]]:
    """The lines that put the channels where the target wants them, and that put them back."""
    before, after = [], []
    there, here = was.channel_axis, usual.channel_axis
    if was.interleaved:
        before += [
            f"order = np.arange({CHANNELS}).reshape(-1, {groups}).T.ravel()  # Group by group.",
            f"x, weight, bias = x.take(order, {there}), weight[order], bias[order]",
        ]
        after.append(f"y = y.take(order.argsort(), {there})")
    if there != here:
        before.append(f"x = np.moveaxis(x, {there}, {here})  # It takes channels on axis {here}.")
        after.insert(0, f"y = np.moveaxis(y, {here}, {there})")
    return before, after
