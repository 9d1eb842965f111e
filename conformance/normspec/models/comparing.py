"""`compare`, and its result."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from normspec.models.auditing import UNSEEN
from normspec.models.differences import Difference, Pair
from normspec.models.frameworks import framework_of
from normspec.models.judging import mask_of, normalised
from normspec.models.norm import Norm
from normspec.models.pairing import pair
from normspec.models.replica import Replica
from normspec.models.survey import Rejected, Survey
from normspec.models.table import counted, paragraph, patterns, percent, table
from normspec_adapters import SetupError

_VALUES = ("weight", "bias", "running_mean", "running_var")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How two models' norm layers differ. It prints as a table, and is true if they agree."""

    source: list[Norm]
    port: list[Norm]
    pairs: dict[Norm, Norm]
    """The port's layer for each of the source's that has one."""
    found: list[Difference]
    """The differences, with those that are only worth knowing."""

    @property
    def differences(self) -> list[Difference]:
        """Each has a `topic`, an `effect`, and the `setting` of the port that would mend it."""
        return [each for each in self.found if each.counts]

    @property
    def unpaired(self) -> list[Norm]:
        paired = {*self.pairs, *self.pairs.values()}
        return [each for each in self.source + self.port if each not in paired]

    @property
    def faults(self) -> list[Norm]:
        """Layers of either model that fit no formula, or compute theirs badly."""
        every = self.source + self.port
        return [n for n in every if any(verdict != "unjudged" for verdict, _ in _troubles(n))]

    def __bool__(self) -> bool:
        troubled = any(map(_troubles, self.source + self.port))
        return bool(self.pairs) and not (self.differences or self.unpaired or troubled)

    def __repr__(self) -> str:
        alike: dict[Hashable, list[Difference]] = defaultdict(list)
        for each in sorted(self.found, key=lambda each: not each.counts):
            values = () if each.topic in _VALUES else (each.source, each.port)
            alike[each.topic, each.mend, *values].append(each)
        head = ("Difference", "Pairs", "Source", "Port", "Effect on these inputs")
        parts = [table(head, [*map(_row, alike.values())])] if alike else []
        parts.append([*map(paragraph, [*self._remarks(), f"{self._summary()} {UNSEEN}"])])
        return "\n\n".join(map("\n".join, parts))

    def _remarks(self) -> Iterator[str]:
        unpaired = set(self.unpaired)
        for name, other, side in (("source", "port", self.source), ("port", "source", self.port)):
            if not side:
                yield f"No norm layer was found in the {name}."
            elif paths := [each.path for each in side if each in unpaired]:
                yield f"The {other} has no layer for the {name}'s {', '.join(patterns(paths))}."
            alike: dict[str, list[Norm]] = defaultdict(list)
            for each in side:
                for verdict, _ in _troubles(each)[:1]:
                    alike[verdict].append(each)
            for verdict, norms in alike.items():
                paths, first = patterns([each.path for each in norms]), norms[0]
                reason = f"{first.path}: " * (len(norms) > 1) + _troubles(first)[0][1]
                yield f"In the {name}, {verdict}: {', '.join(paths)}. {reason}"

    def _summary(self) -> str:
        if not self.pairs:
            return "No layers could be paired, so nothing was compared."
        differing = len({(each.source_path, each.port_path) for each in self.differences})
        outcome = "they agree" if self else f"{differing} with a difference"
        if unread := sum(not (a.reading and b.reading) for a, b in self.pairs.items()):
            outcome += f", and {unread} that could not be compared"
        return f"{counted(len(self.pairs), 'pair')} of norm layers: {outcome}."


def compare(
    source: Any,
    port: Any,
    /,
    *inputs: Any,
    port_inputs: Any = None,
    port_keywords: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Comparison:
    """Pair the norm layers of two models, and say how each pair differs and what would mend it.

    Parameters
    ----------
    source, port
        Models as for `audit`, of one framework or of two. Both are left as they were.
    *inputs, **keywords
        What both are called with. Arrays are converted to each one's framework.
    port_inputs, port_keywords
        The port's own, if they differ: an array or a tuple, and a dict.

    Returns
    -------
    Comparison
        Prints as a table. It is true only if every layer has a partner that computes the same,
        and none is at fault.

    Raises
    ------
    SetupError
        If either is no model, or rejects its inputs.
    """
    across = framework_of(source) is not framework_of(port)
    if not isinstance(port_keywords, Mapping | None):
        raise SetupError('`port_keywords` is a dict, such as {"train": False}.')
    if port_inputs is None:
        port_inputs = inputs
    elif not isinstance(port_inputs, tuple):
        port_inputs = (port_inputs,)
    ours = Survey().run(source, inputs, keywords, "source")
    try:
        port_keywords = keywords if port_keywords is None else port_keywords
        theirs = Survey().run(port, port_inputs, port_keywords, "port")
    except Rejected as error:
        hint = "If it takes others, such as with the channels last, give it inputs of its own."
        raise SetupError(f"{error} {hint}") from error.__cause__
    pairs = pair(ours, theirs)
    found = {
        at: [*Pair(norm, pairs[norm], across=across).differences()]
        for at, norm in enumerate(ours)
        if norm.reading and norm in pairs and pairs[norm].reading
    }

    def measure(at: int, replica: Replica) -> None:
        pending = [each for each in found.get(at, ()) if each.measure]
        if pending and (reading := ours[at].reading) and replica.real == ours[at].shape:
            x, mask = normalised(reading, replica).astype(np.float64), mask_of(replica)
            for each in pending:
                assert each.measure
                each.effect = each.measure(x, np.broadcast_to(mask is None or mask, x.shape))

    differences = [each for some in found.values() for each in some]
    if any(each.measure for each in differences):
        # A second run, since keeping every layer's activations would take their memory.
        Survey(measure).run(source, inputs, keywords, "source")
    return Comparison(ours, theirs, pairs, differences)


def _troubles(norm: Norm) -> list[tuple[str, str]]:
    """The findings that stand even if the other model has them too.

    A formula that is not the spec's is no fault here, and its outputs have no bound.
    """
    excused = {"differs"}
    if norm.reading and not norm.reading.is_standard:
        excused |= {"wrong", "imprecise"} | ({"unjudged"} if norm.reading.is_l2 else set())
    return [(verdict, text) for verdict, text in norm.findings if verdict not in excused]


def _row(alike: list[Difference]) -> tuple[list[str], list[str]]:
    worst = max(alike, key=lambda each: each.effect or 0)
    effect = ""
    if worst.effect is not None:
        effect = worst.unit.format(value=worst.effect, percent=percent(worst.effect))
    ours, theirs = (
        ", ".join(patterns(paths))
        for paths in zip(*((each.source_path, each.port_path) for each in alike), strict=True)
    )
    details = [ours if ours == theirs else f"{ours} → {theirs}"]
    if worst.measure and worst.effect and len(alike) > 1:
        details.append(f"- Largest at {worst.source_path}.")
    topic = worst.topic if worst.counts else f"({worst.topic})"
    cells = [topic, str(len(alike)), worst.source, worst.port, effect]
    return cells, [*details, f"- {'Mend' if worst.counts else 'Note'}: {worst.mend}"]
