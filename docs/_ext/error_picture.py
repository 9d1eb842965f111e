"""Each backend's float32 LayerNorm error against mean/std, with the bound drawn in."""

import math
from html import escape

from recorded import Curve, curve, runs

# Both scales are in powers of ten. The plot's corners are in the SVG's units.
OFFSETS, ERRORS = (0, 5), (-8, 4)
LEFT, RIGHT, TOP, BOTTOM = 50, 158, 10, 130


def figure() -> str:
    curves = {run.name: found for run in runs() if (found := curve(run))}
    if not curves:
        return "<p>Not run.</p>"
    first = next(iter(curves.values()))
    panels = "".join(_panel(escape(name), each) for name, each in curves.items())
    return (
        f'<figure class="picture errors"><div class="panels">{panels}</div><figcaption>'
        "The error (solid) and the bound (dashed) of the element of y with the largest error over "
        f"bound, among {first.groups} groups of {first.width} float32 values. A cross marks an "
        "error above the bound, and on the top edge one that is off the scale or not finite."
        "</figcaption></figure>"
    )


def _panel(name: str, data: Curve) -> str:
    bound = [(_x(point.offset), _y(point.bound)) for point in data.points]
    error = [(_x(point.offset), _y(point.error)) for point in data.points]
    over = [point.error is None or point.error > point.bound for point in data.points]
    marks = (
        f'<path class="over" d="M{x - 2.5},{y - 2.5}l5,5m0,-5l-5,5"/>'
        if outside
        else f'<circle cx="{x}" cy="{y}" r="1.8"/>'
        for (x, y), outside in zip(error, over, strict=True)
    )
    allowed = [*bound, (bound[-1][0], BOTTOM), (bound[0][0], BOTTOM)]
    summary = f"{name}: above the bound at {sum(over)} of {len(over)} values of mean/std"
    return (
        f'<div><b>{name}</b><svg viewBox="0 0 170 168" role="img" aria-label="{summary}">'
        f'<polygon class="allowed" points="{_points(allowed)}"/>{_axes()}'
        f'<polyline class="bound" points="{_points(bound)}"/>'
        f'<polyline class="error" points="{_points(error)}"/>{"".join(marks)}</svg></div>'
    )


def _axes() -> str:
    parts = [
        f'<text x="{(LEFT + RIGHT) / 2}" y="{BOTTOM + 32}">mean / std</text>',
        f'<text transform="translate(11 {(TOP + BOTTOM) / 2}) rotate(-90)">error in y</text>',
    ]
    for power in range(OFFSETS[0], OFFSETS[1] + 1, 2):
        parts.append(f'<path class="grid" d="M{_x(10**power)},{TOP}V{BOTTOM + 3}"/>')
        parts.append(f'<text x="{_x(10**power)}" y="{BOTTOM + 16}">{_label(power)}</text>')
    for power in range(ERRORS[0], ERRORS[1] + 1, 4):
        y = _y(10**power)
        parts.append(f'<path class="grid" d="M{LEFT},{y}H{RIGHT}"/>')
        parts.append(f'<text class="end" x="{LEFT - 5}" y="{y + 4}">{_label(power)}</text>')
    return "".join(parts)


def _label(power: int) -> str:
    return f"1e{power}" if power else "1"


def _x(offset: float) -> float:
    return _scale(math.log10(offset), OFFSETS, LEFT, RIGHT)


def _y(error: float | None) -> float:
    power = math.inf if error is None else math.log10(error) if error else -math.inf
    return _scale(power, ERRORS, BOTTOM, TOP)


def _scale(power: float, limits: tuple[int, int], start: float, end: float) -> float:
    share = (power - limits[0]) / (limits[1] - limits[0])
    return round(start + (end - start) * min(max(share, 0), 1), 1)


def _points(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)
