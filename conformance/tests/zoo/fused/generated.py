"""Faulty fused kernels drawn at random, in the manner of zoo.generated.

Each offers a few features, or now and then all, and has one kind of fault on one code path.
Seeds below 100 are for development. Those from 1000 are held out for reporting.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from zoo.call import BATCH, LAYER, RMS
from zoo.fused.faults import KINDS
from zoo.fused.features import FEATURES, branches
from zoo.fused.norm import Fused
from zoo.fused.offer import ACTIVATIONS, EIGHT_BITS, FLOAT8, GROUP_WIDE, TENSOR, Offer
from zoo.fused.witness import FusedWitness
from zoo.generated import Generated
from zoo.generated.paths import ABSENT, PRESENT, draw_condition, pick, takes
from zoo.generated.witness import admitted, find_witness
from zoo.kernel import DTYPES, EXTRAS, MASKS

VALUES = (*ABSENT, *PRESENT, *ACTIVATIONS, *DTYPES, *EIGHT_BITS)


def faulty_functions(name, offer, fault, path):
    norm, conditions = fault.norm(), (*fault.needs, *path)
    return offer.functions(lambda call: (norm if takes(conditions, call) else Fused)(call), [name])


@dataclass(frozen=True)
class GeneratedFused(Generated):
    features: tuple

    @property
    def offer(self):
        return self.witness.offer

    @property
    def conventions(self):
        return self.offer.conventions

    def mended(self):
        return self.offer.functions(Fused, dict.fromkeys([self.operator, self.function]))

    def functions(self):
        return self.mended() | faulty_functions(self.function, self.offer, self.fault, self.path)

    def __str__(self):
        return f"{super().__str__()}; offers {', '.join(self.features)}"


def draw_features(rng, operator, needed):
    """One to five features, or one time in ten as many as go together."""
    features, wanted = list(needed), len(FEATURES) if rng.random() < 0.1 else rng.integers(1, 6)
    for name in map(str, rng.permutation(list(FEATURES))):
        feature = FEATURES[name]
        clashes = any(
            f in (name, *feature.clashes) or name in FEATURES[f].clashes for f in features
        )
        if len(features) < wanted and operator in feature.operators and not clashes:
            features.append(name)
    return tuple(features)


def draw_offer(rng, operator, features, spans):
    def words(part):
        return dict.fromkeys(w for name in features for w in getattr(FEATURES[name], part).split())

    optional = {keyword: rng.random() < 0.5 for keyword in words("keywords")}
    if "running" in features:
        optional |= {"running_var": optional["running_mean"], "training": False, "momentum": False}
    if "y_scale" in optional:
        optional["y_scale"] = "computed scale" in features
    out_dtypes = DTYPES * ("float output" in features)
    if {"given scale", "computed scale"} & {*features}:
        out_dtypes += pick(rng, [FLOAT8[:1], FLOAT8, ("int8",), EIGHT_BITS, EIGHT_BITS])
    # Only rows are quantised in blocks.
    spans = [s for s in spans if operator in (LAYER, RMS) or s in (TENSOR, GROUP_WIDE)] or spans
    return Offer(
        " ".join(keyword + "=None" * is_optional for keyword, is_optional in optional.items()),
        " ".join(words("returns")),
        " ".join(words("saves")),
        out_dtypes,
        pick(rng, spans),
        pick(rng, [TENSOR, TENSOR, GROUP_WIDE]),
        dict(FEATURES[name].convention for name in features if FEATURES[name].convention),
    )


def is_new(condition, given):
    """Whether it splits the calls that the given conditions leave."""
    if condition.test == "is" and condition.values[0] in VALUES:
        left = admitted(given, condition.subject, VALUES)
        return 0 < sum(map(condition.admits, left)) < len(left)
    return not any(condition.overlaps(other) for other in given if other.test == "is")


def draw_path(rng, name, offer, length, needs):
    """A third of the conditions test the fused arguments, and the rest are those of plain paths."""
    operator, path, choices = name.removesuffix("_backward"), [], branches(offer, name)
    while len(path) < length:
        if choices and rng.random() < 1 / 3:
            condition = pick(rng, pick(rng, choices))
        else:
            condition = draw_condition(rng, operator, name != operator)
        if is_new(condition, needs) and not any(map(condition.overlaps, path)):
            path.append(condition)
    return tuple(path)


def draw_lacks(rng, operator, conditions):
    """Most fused kernels take no mask and know one place for their axes."""
    if rng.random() < 0.25:
        return ()
    tested = {condition.subject.replace(" ", "_") for condition in conditions}
    return tuple(each for each in (MASKS if operator == BATCH else EXTRAS) if each not in tested)


def draw(seed, index):
    """The kernel at one index. Lengths of path take turns, and most are LayerNorm or RMSNorm."""
    rng = np.random.default_rng([seed, index, 1])
    while True:
        kind = pick(rng, list(KINDS.values()))
        names = [n for n in kind.functions for _ in range(4 if n.startswith((LAYER, RMS)) else 1)]
        if kernel := draw_of_kind(rng, kind, pick(rng, names), 1 + index % 3):
            return kernel


def draw_of_kind(rng, kind, name, length):
    operator = name.removesuffix("_backward")
    # A kind gets several paths, or those that are hard to witness would be rare.
    for _ in range(8):
        fault, features = kind.draw(rng), draw_features(rng, operator, kind.features)
        offer = draw_offer(rng, operator, features, kind.spans)
        path = draw_path(rng, name, offer, length, fault.needs)
        offer = replace(offer, lacks=draw_lacks(rng, operator, (*path, *fault.needs)))
        function = faulty_functions(name, offer, fault, path)[name]
        make_witness = partial(FusedWitness, offer=offer)
        if witness := find_witness(rng, name, fault, path, lambda f=function: f, make_witness):
            return GeneratedFused(name, fault, path, witness, features)
    return None
