"""`audit`, and its result."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from normspec.models.norm import VERDICTS, Norm
from normspec.models.survey import Survey
from normspec.models.table import counted, paragraph, patterns, table

UNSEEN = (
    "Only modules are seen. A norm that is a function call inside a larger module, "
    "such as F.layer_norm in a block's forward, is not."
)
_HEAD = ("Verdict", "Layers", "Computes", "x", "Error/bound", "Max |x|", "|μ|/σ", "ε share")
_WORST = {"range": "peak", "mean": "lean", "eps": "eps_share"}
"""The measure by which each caution picks the layer that it tells of."""


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A model's norm layers. It prints as a table, and is true if there are some and all pass."""

    layers: list[Norm]
    """In the order of their first calls. Each has a `path`, a `verdict` and a `reading`."""

    @property
    def faults(self) -> list[Norm]:
        """The layers that are at fault, which leaves out those that could not be judged."""
        return [each for each in self.layers if each.verdict not in ("pass", "unjudged")]

    def __bool__(self) -> bool:
        return bool(self.layers) and all(each.verdict == "pass" for each in self.layers)

    def __repr__(self) -> str:
        if not self.layers:
            return paragraph(f"No norm layer was found, so nothing was judged. {UNSEEN}")
        alike: dict[Hashable, list[Norm]] = defaultdict(list)
        for each in sorted(self.layers, key=lambda each: VERDICTS.index(each.verdict)):
            # The message about an output is each layer's own.
            reasons = [text for kind, text in each.findings if kind not in ("wrong", "imprecise")]
            alike[each.verdict, each.kind, str(each.reading), each.dtype, *reasons].append(each)
        rows = [(_cells(each), [*_details(each)]) for each in alike.values()]
        counts = Counter(row[0].verdict for row in alike.values() for _ in row)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        summary = f"{counted(len(self.layers), 'norm layer')}: {tally}. {UNSEEN}"
        return "\n".join([*table(_HEAD, rows), "", paragraph(summary)])


def audit(model: Any, /, *inputs: Any, **keywords: Any) -> Audit:
    """Find every norm layer of a model by its behaviour, and judge it on one run.

    Parameters
    ----------
    model
        A PyTorch, Flax (NNX, or linen and bound) or Keras model. It is run in the mode and the
        dtype that it has, and is left as it was.
    *inputs, **keywords
        What the model is called with.

    Returns
    -------
    Audit
        Prints as a table. It is true only if there is a norm layer, and all of them pass.

    Raises
    ------
    SetupError
        If that is no model, or if it rejects the inputs.
    """
    return Audit(Survey().run(model, inputs, keywords))


def _cells(row: list[Norm]) -> list[str]:
    first = row[0]
    cells = [first.verdict, f"{len(row)} {first.kind}", str(first.reading or "?"), first.dtype]
    ratio, peak, lean, share = (
        max(getattr(each, name) for each in row) for name in ("ratio", *_WORST.values())
    )
    if not first.reading or not any(each.outline for each in row):  # Nothing was measured.
        return [*cells, "", "", "", ""]
    centred = first.reading.op != "rms_norm"
    return [*cells, _number(ratio), _number(peak), _number(lean) * centred, f"{share:.0%}"]


def _details(row: list[Norm]) -> Iterator[str]:
    def of(norm: Norm, among: list[Norm]) -> str:
        others = f" and {len(among) - 1} more" * (len(among) > 1)
        return f"{norm.path}{others}: " * (len(row) > 1)

    yield ", ".join(patterns([each.path for each in row]))
    for verdict, text in row[0].findings:
        yield f"- {of(row[0], row) * (verdict in ('wrong', 'imprecise'))}{text}"
    for topic in dict.fromkeys(topic for each in row for topic in each.cautions):
        near = [each for each in row if topic in each.cautions]
        worst = max(near, key=lambda each: getattr(each, _WORST.get(topic, "ratio")))
        yield f"- Caution: {of(worst, near)}{worst.cautions[topic]}"


def _number(value: float) -> str:
    return (
        f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.2g}" if value < 10 else f"{value:.3g}"
    )
