"""What a layer's formula is held to: the spec, what the layer declares, and its siblings.

A layer agrees with whatever was fitted to it, so without these a fault would pass as a formula.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from math import isclose, prod

import numpy as np

from normspec.layers.contents import EPS
from normspec.models.norm import Norm
from normspec.models.reading import Reading
from normspec.models.replica import Replica
from normspec_adapters.layers.held import MODES

_SMALLEST_SEEN = 1e-10
"""An ε above this shows even in float16."""


def departures(reading: Reading, replica: Replica) -> Iterator[str]:
    """How the formula differs from the spec's, and from what the layer says of itself."""
    if reading.eps_place in ("outside", "floor"):
        place = "outside the root" if reading.eps_place == "outside" else "a floor"
        yield f"Its ε is {place}, which breaks `eps.inside-sqrt`."
    if reading.divisor != "n":
        yield f"It divides the sum of squares by {reading.divisor}, where the spec has n."
    if reading.gain != 1:
        scale = "its weight" if "weight" in reading.roles else "the normalised value"
        yield f"It gives {reading.gain:g} times {scale}."
    groups, stated = reading.groups(replica.real), replica.module.settings().get("normalized_shape")
    if stated and (n := prod(groups.shape[axis] for axis in groups.axes)) != np.prod(stated):
        yield f"It normalises groups of {n:,}, and declares normalized_shape = {stated}."
    declared = replica.module.declared_eps()
    # A floor may be declared for σ, and is measured for σ².
    values = [
        *declared.values(),
        *(v * v for v in declared.values() if reading.eps_place == "floor"),
    ]
    unseen = (
        not reading.eps and reading.eps_place != "none" and min(values, default=0) < _SMALLEST_SEEN
    )
    if declared and not unseen and not any(_is_eps(reading, each) for each in values):
        name, value = next(iter(declared.items()))
        yield f"It applies ε = {reading.eps:g}, and declares {name} = {value:g}."
    for name in replica.module.parameters():
        if name in replica.own and name not in reading.roles.values() and not EPS.search(name):
            yield f"It holds the parameter `{name}`, and does not apply it."
    momentum = replica.module.settings().get("momentum")
    if reading.momentum is not None and isinstance(momentum, float):
        nearest = min(momentum, 1 - momentum, key=lambda each: abs(each - (reading.momentum or 0)))
        if not isclose(reading.momentum, nearest, rel_tol=0.03):
            yield (
                f"It gives the batch a weight of {reading.momentum:g} in its running statistics, "
                f"and declares momentum = {momentum:g}."
            )
    if reading.op == "batch_norm" and not reading.inference and _should_infer(replica):
        yield "It is in inference, and uses the batch's statistics in the place of its own."
    if reading.running_var == "neither":
        yield "Its running variance follows neither the biased nor the unbiased variance."


def compare_siblings(families: Mapping[Norm, Hashable], inexpressible: set[Norm]) -> None:
    """Say of each layer that differs from the others of its class how it does."""
    members: dict[Hashable, list[Norm]] = defaultdict(list)
    for norm, family in families.items():
        if norm.reading or norm in inexpressible:
            members[family].append(norm)
    for siblings in members.values():
        # Layers that are set up alike have to behave alike, wherever they are.
        for twins in _grouped(siblings, lambda n: (repr(n.settings), n.dtype, len(n.shape))):
            for norm, text, _ in _odd(twins, _formula):
                norm.add("differs", f"{text}, though they are set up alike.")
            if usual := next((each.reading for each in twins if each.reading), None):
                for norm in inexpressible.intersection(twins):
                    norm.add("differs", f"Layers that are set up alike compute {usual}.")
        # Sound models give another ε to a stem or a head, but not to one of their repeated blocks.
        for peers in _grouped(siblings, _place):
            for norm, text, outvoted in _odd(peers, _eps):
                if outvoted and not norm.findings:
                    norm.add("differs", f"{text} in the same place of other blocks.")
        for trait in (_eps, _mode, _rounding):
            for norm, text, _ in _odd(siblings, trait):
                if not norm.findings:
                    norm.cautions.setdefault("siblings", f"{text}, among the layers of its class.")
    # A layer that was swapped for one of another class has no siblings but by its place.
    for peers in _grouped([*families], _place):
        classes = Counter(families[each] for each in peers)
        for norm, text, _ in _odd(peers, _essence):
            if classes[families[norm]] == 1 and len(peers) > 3 and len(classes) == 2:
                norm.add("differs", f"{text} in the same place of other blocks.")


def _should_infer(replica: Replica) -> bool:
    """Whether it keeps running statistics, and each mode that it has or is given is inference."""
    stated = replica.module.settings() | replica.visit.arguments
    modes = [bool(stated[k]) != value for k, value in MODES.items() if stated.get(k) is not None]
    kept = [name for name in replica.module.state() if re.search("mean|var", name)]
    return bool(kept and modes) and all(modes)


def _place(norm: Norm) -> str:
    """Its path, without the numbers of the blocks that it is in."""
    return re.sub(r"\d+(?=\.)", "", norm.path)


def _is_eps(reading: Reading, eps: float) -> bool:
    return abs(eps - reading.eps) <= reading.eps_precision * reading.eps


def _essence(reading: Reading) -> str:
    return f"{_eps(reading)} and {'no ' * (reading.op == 'rms_norm')}centring"


def _formula(reading: Reading) -> str:
    axes = reading.keywords.get("axes", (-1,))
    traits = [
        f"axes={axes}" * (axes != (-1,)),
        # One GroupNorm is an InstanceNorm at some widths, so those two are not told apart.
        "statistics over positions" * (reading.op in ("group_norm", "instance_norm")),
        "statistics over the batch" * (reading.op == "batch_norm"),
        f"the divisor {reading.divisor}" * (reading.divisor != "n"),
        "1 + weight" * reading.one_plus,
        _essence(reading),
    ]
    return ", ".join(filter(None, traits))


def _eps(reading: Reading) -> str:
    return f"ε = {reading.eps:.{2 if reading.eps_precision else 6}g}"


def _mode(reading: Reading) -> str:
    return "running statistics" if reading.inference else "the statistics of x"


def _rounding(reading: Reading) -> str:
    return f"rounding={reading.rounding}" if reading.rounding else ""


def _grouped(norms: list[Norm], key: Callable[[Norm], Hashable]) -> list[list[Norm]]:
    groups = defaultdict(list)
    for norm in norms:
        groups[key(norm)].append(norm)
    return [*groups.values()]


def _odd(norms: list[Norm], trait: Callable[[Reading], str]) -> Iterator[tuple[Norm, str, bool]]:
    """Each layer that lacks the commonest trait, or all in a tie, and whether it stands alone."""
    traits = {norm: text for norm in norms if norm.reading and (text := trait(norm.reading))}
    counts = Counter(traits.values())
    for norm, own in traits.items():
        rivals = [(count, other) for other, count in counts.items() if other != own]
        if rivals and max(rivals)[0] >= counts[own]:
            count, other = max(rivals)
            whom = "another has" if count == 1 else f"{count} others have"
            yield norm, f"It has {own}, where {whom} {other}", count >= 2 * counts[own]
