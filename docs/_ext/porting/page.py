"""The generated parts of the porting page."""

import json
from itertools import permutations

import numpy as np
from markup import raw
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from porting.defaults import Defaults, measured
from porting.frameworks import FRAMEWORKS, OPERATORS, Framework
from porting.scripts import script

FIRST_SHOWN = ("batch_norm", "torch", "linen")


def picker() -> str:
    """A menu for the layer and for each framework, and the scripts among which they choose."""
    titles = {name: kind.title for name, kind in FRAMEWORKS.items()}
    menus = map(_menu, ("layer", "from", "to"), (OPERATORS, titles, titles), FIRST_SHOWN)
    # The scripts share most of their lines, so each is a list of numbers of highlighted lines.
    numbers: dict[str, int] = {}
    scripts = {
        " ".join((op, *pair)): [
            numbers.setdefault(line, len(numbers)) for line in str(script(op, *pair)).split("\n")
        ]
        for op in OPERATORS
        for pair in permutations(FRAMEWORKS, 2)
    }
    lines = [highlight(line, PythonLexer(), HtmlFormatter(nowrap=True)) for line in numbers]
    first = "".join(lines[number] for number in scripts[" ".join(FIRST_SHOWN)])
    data = json.dumps({"lines": lines, "scripts": scripts})
    return raw(
        f'<form class="ports">{"".join(menus)}</form>'
        f'<div class="highlight" id="port"><pre>{first}</pre></div>'
        f'<script type="application/json" id="port-scripts">{data}</script>'
    )


def _menu(name: str, titles: dict[str, str], chosen: str) -> str:
    options = (
        f'<option value="{value}"{" selected" * (value == chosen)}>{title}</option>'
        for value, title in titles.items()
    )
    menu = f'<select id="port-{name}" name="{name}">{"".join(options)}</select>'
    return f'<div><label for="port-{name}">{name.title()}</label>{menu}</div>'


def defaults() -> str:
    """A table for each operator, as Markdown."""
    parts = []
    for op, title in OPERATORS.items():
        rows = [_row(kind(op, ""), measured().defaults[n][op]) for n, kind in FRAMEWORKS.items()]
        lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        parts += [f"### {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join(parts)


def versions() -> str:
    known = measured().versions
    return ", ".join(dict.fromkeys(f"{k.package} {known[n]}" for n, k in FRAMEWORKS.items()))


def _row(framework: Framework, found: Defaults) -> dict[str, str]:
    eps = (
        f"`{np.format_float_scientific(value, 2, trim='-', exp_digits=1)}`"
        + f" in {dtype}" * (dtype != "float32")
        for dtype, value in found.eps.items()
    )
    row = {
        "Framework": framework.title,
        "ε": ", but ".join(eps),
        "Channel axis": "last" if found.channel_axis == -1 else str(found.channel_axis),
    }
    if framework.op == "group_norm":
        interleaved = ", and interleaved" * found.interleaved
        row["Groups"] = f"{found.groups or 'required'}{interleaved}"
    if running := found.running:
        row["Momentum"] = f"{running.argument(running.batch_share):g} on {running.momentum}"
        row["Running variance"] = "unbiased" if running.unbiased else "biased"
    names = dict.fromkeys(f"`{framework.name(role)}`" for role in found.roles)
    return row | {"Arrays": ", ".join(names) or "none"}
