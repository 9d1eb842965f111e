"""The decorator that enters a subclass of Fused as a kind of fault."""

from dataclasses import dataclass

from zoo.fused.features import FEATURES
from zoo.fused.offer import GROUP_WIDE, TENSOR
from zoo.generated.kinds import FORWARD, Kind
from zoo.kernel import name_of

BLOCKS = (32, 128)
KINDS = {}


@dataclass(frozen=True)
class FusedKind(Kind):
    features: tuple = ()
    """Those that a kernel must offer to have it."""
    spans: tuple = (TENSOR, GROUP_WIDE, GROUP_WIDE, *BLOCKS)
    """What may share a computed scale."""


def kind(features, functions=FORWARD, *, needs=(), name=None, **options):
    features = tuple(features.split(", "))
    used = [FEATURES[feature] for feature in features]
    needs = tuple(dict.fromkeys([*(need for each in used for need in each.needs), *needs]))
    functions = tuple(
        f for f in functions if all(f.removesuffix("_backward") in u.operators for u in used)
    )

    def decorate(cls):
        title = name or name_of(cls)
        assert title not in KINDS, f"two kinds are named {title}"
        KINDS[title] = FusedKind(title, cls, functions, needs=needs, features=features, **options)
        return cls

    return decorate


def tail(length):
    """The options of a fault in what follows the last whole block."""
    return {"blocked": (length, "is above", "is no multiple of"), "choices": {"block": (4, 8, 32)}}


def without_tail(rows, block):
    rows = rows.copy()
    rows[:, rows.shape[1] // block * block :] = 0
    return rows


def without_last_rows(rows, block):
    return without_tail(rows.T, block).T
