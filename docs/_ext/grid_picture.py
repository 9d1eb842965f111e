"""The grid of "BatchNorm vs LayerNorm": its groups and its results, from the chapter's own code."""

import doctest
from typing import Any

import numpy as np

from normspec.spec import spec_folder


def figure() -> str:
    chapter = (spec_folder() / "batchnorm-vs-layernorm.md").read_text("utf-8")
    first_block = chapter.split("```")[1]
    names: dict[str, Any] = {}
    for example in doctest.DocTestParser().get_examples(first_block):
        exec(example.source, names)
    x = names["x"]
    operators = [("BatchNorm", "column", names["bn"](x)), ("LayerNorm", "row", names["ln"](x))]
    panels = "".join(
        _panel(f"x, by {group}s", x, "g", group) + _panel(f"{name} of x", y, ".2f", group)
        for name, group, y in operators
    )
    return (
        f'<figure class="picture grids"><div class="panels">{panels}</div><figcaption>'
        "The cells of one band share a mean and a variance: a feature under BatchNorm, and an "
        "example under LayerNorm. The first band of each is worked out below.</figcaption></figure>"
    )


def _panel(title: str, values: np.ndarray, form: str, group: str) -> str:
    rows = ("".join(f"<td>{value:{form}}</td>" for value in row) for row in values)
    body = "".join(f"<tr>{row}</tr>" for row in rows).replace("-", "−")
    return f'<table class="by-{group}"><caption>{title}</caption>{body}</table>'
