"""Which elements form a group, drawn from the reference's own grouping."""

from itertools import product

import numpy as np

from normspec_reference import groups

SHAPE = N, C, L = 4, 6, 5
OPERATORS = [
    ("LayerNorm, RMSNorm", "axes=(1,)", groups.layer_groups(SHAPE, (1,))),
    ("LayerNorm, RMSNorm", "axes=(1, 2)", groups.layer_groups(SHAPE, (1, 2))),
    ("BatchNorm", "channel_axis=1", groups.batch_groups(SHAPE, 1)),
    ("GroupNorm", "num_groups=2", groups.channel_groups(SHAPE, 1, 2)),
    ("InstanceNorm", "channel_axis=1", groups.instance_groups(SHAPE, 1)),
]


def first_group(split: groups.Groups) -> np.ndarray:
    """True at the elements of x that share a group with x[0, 0, 0]."""
    members = np.zeros(split.shape, bool)
    members[tuple(slice(None) if axis in split.axes else 0 for axis in range(members.ndim))] = True
    return members.reshape(SHAPE)


def figure() -> str:
    panels = "".join(_panel(*operator) for operator in OPERATORS)
    return (
        f'<figure class="picture groups"><div class="panels">{panels}</div><figcaption>'
        f"One group of each operator, shaded, in an x of shape (N, C, L) = {SHAPE}. "
        "Its elements share one mean and one variance.</figcaption></figure>"
    )


def _panel(name: str, setting: str, split: groups.Groups) -> str:
    """A block seen from the corner x[0, 0, 0], so that three faces show."""
    members = first_group(split)
    square = ((0, 0), (1, 0), (1, 1), (0, 1))
    cells = []
    for fixed, face in enumerate(("left", "right", "top")):
        across = [range(size) for axis, size in enumerate(SHAPE) if axis != fixed]
        for i, j in product(*across):
            corners = [np.insert([i + di, j + dj], fixed, 0) for di, dj in square]
            points = " ".join("{:.1f},{:.1f}".format(*_project(*corner)) for corner in corners)
            member = " member" if members[tuple(corners[0])] else ""
            cells.append(f'<polygon class="{face}{member}" points="{points}"/>')
    places = {"N": (N / 2, -0.7, L + 1), "C": (-0.7, C / 2, L + 1), "L": (0, C + 0.8, L / 2 + 0.7)}
    for axis, at in places.items():
        x, y = _project(*at)
        cells.append(f'<text x="{x:.1f}" y="{y:.1f}">{axis}</text>')
    return (
        f'<div><svg viewBox="-78 -64 130 136" role="img" aria-label="One group of {name}">'
        f"{''.join(cells)}</svg><b>{name}</b><code>{setting}</code></div>"
    )


def _project(example: float, channel: float, position: float) -> tuple[float, float]:
    return 10.4 * (example - channel), 12 * position - 6 * (example + channel)
