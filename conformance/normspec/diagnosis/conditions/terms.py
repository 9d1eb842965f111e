"""A condition is some terms that all hold, such as "the width is over 4096 and bias is None"."""

from collections.abc import Collection, Iterator, Sequence
from math import gcd
from typing import Any, Literal, NamedTuple

from normspec.cases.case import Case
from normspec.diagnosis.conditions.features import LONG_AXES, USUAL_CALL, Feature
from normspec.diagnosis.conditions.sizes import Size
from normspec.results.records import Cause
from normspec.text import listed

Trait = Feature | Size

_HINTS = {
    "none-argument": " (if it needs that argument, raise normspec.Unsupported)",
    "earlier-call": ", so something is kept between calls",
    "non-finite-padding": ", as if it were multiplied by zero",
}


class Term(NamedTuple):
    """One test of a size or of a feature."""

    trait: Trait
    test: Literal["among", "from", "to", "multiple", "no multiple", "no power"]
    value: Any

    @property
    def is_bound(self) -> bool:
        return self.test in ("from", "to")

    def admits(self, value: Any) -> bool:
        match self.test:
            case "among":
                return value in self.value
            case "from" | "to":
                return bool(value >= self.value if self.test == "from" else value <= self.value)
            case "no power":
                return bool(value.bit_count() > 1)
        return bool(value % self.value == 0) == (self.test == "multiple")

    def holds(self, case: Case) -> bool:
        """Whether its words are true of the case. They may cover values that were never met."""
        trait, value = self.trait, self.trait.read(case)
        if isinstance(trait, Feature):
            return trait.describe({*self.value, value}) == trait.describe(self.value)
        return self.admits(value)


def narrowest(trait: Trait, values: Collection[Any]) -> Iterator[Term]:
    """The narrowest term of each kind that admits all these values."""
    if isinstance(trait, Feature):
        values = range(min(values), 9) if trait is LONG_AXES else values
        if trait.describe(values)[1]:
            yield Term(trait, "among", frozenset(values))
        return
    yield Term(trait, "from", min(values))
    yield Term(trait, "to", max(values))
    if min(values):
        yield Term(trait, "no multiple", 2 * max(value & -value for value in values))
    if common := gcd(*values):
        yield Term(trait, "multiple", common & -common)
    # A kernel that rounds its block up to a power of two has a tail at every other width.
    if trait.is_width and all(value.bit_count() > 1 for value in values):
        yield Term(trait, "no power", 2)


class Condition(NamedTuple):
    """The calls on which a fault shows."""

    path: tuple[Term, ...] = ()
    """The sizes and features, by which a kernel chooses its code."""
    values: tuple[Term, ...] = ()
    only: bool = True
    """Whether no other call was seen to fail."""
    whole: bool = False
    """Whether all the calls that meet it were seen to fail."""

    @property
    def is_narrow(self) -> bool:
        """Whether its path leaves out even the usual calls of some size."""
        return any(kind != USUAL_CALL for kind, _ in Condition(self.path)._phrases())

    def without_chance_terms(self) -> "Condition":
        """Without a lone term such as "weight is given", which may only make an error show."""
        usual = [term for term in self.path if _words([term])[0] == USUAL_CALL]
        if not 0 < len(usual) < 3:
            return self
        return Condition(
            tuple(term for term in self.path if term not in usual), self.values, self.only
        )

    def holds(self, case: Case) -> bool:
        # A sequence of calls may have failed in either mode.
        other = [case.but(training=not case.training)] * ("switch-mode" in case.steps)
        terms = *self.path, *self.values
        return any(all(term.holds(each) for term in terms) for each in (case, *other))

    def admitting(self, case: Case) -> "Condition":
        """The condition without the terms that a case breaks."""
        # Unless it is said of these calls alone, fewer terms would make it false.
        if not self.only or self.holds(case):
            return self
        path, values = (tuple(t for t in terms if t.holds(case)) for terms in self[:2])
        return Condition(path, values)

    @property
    def words(self) -> str:
        """They complete its `lead`."""
        return listed([words for _, words in self._phrases()])

    @property
    def lead(self) -> str:
        """The most that can be claimed for its words."""
        return "fails only when" if self.only else "fails when" if self.whole else "seen when"

    @property
    def cause(self) -> Cause | None:
        if not (phrases := self._phrases()):
            return None
        kind, text = phrases[0][0], f"{self.lead} {self.words}"
        match (*self.path, *self.values):
            case (Term(Size(noun="the width"), "from", first),) if self.only and self.whole:
                text = f"passes up to width {first - 1} and fails from {first}"
        return Cause(
            kind,
            text + _HINTS.get(kind, "") * (len(phrases) == 1 or kind == "earlier-call"),
            is_condition=True,
        )

    def _phrases(self) -> list[tuple[str, str]]:
        """A slug and words for each trait: values, features, sizes, and then what is usual."""
        traits: dict[Trait, list[Term]] = {}
        path = sorted(self.path, key=lambda t: (isinstance(t.trait, Size), _words([t])[1]))
        for term in (*self.values, *path):
            traits.setdefault(term.trait, []).append(term)
        phrases = [*map(_words, traits.values())]
        dense = [each for each in phrases if each[1].endswith(" is contiguous")]
        if len(dense) > 1:
            nouns = sorted(words.removesuffix(" is contiguous") for _, words in dense)
            phrases = [each for each in phrases if each not in dense]
            phrases.append((dense[0][0], f"{', '.join(nouns[:-1])} and {nouns[-1]} are contiguous"))
        return sorted(phrases, key=lambda each: each[0] == USUAL_CALL)


def _words(terms: Sequence[Term]) -> tuple[str, str]:
    """The slug and the words for the terms of one trait."""
    trait = terms[0].trait
    return _sized(trait, terms) if isinstance(trait, Size) else trait.describe(terms[0].value)


def _sized(size: Size, terms: Sequence[Term]) -> tuple[str, str]:
    tests = {term.test: term.value for term in terms}
    least, most = tests.get("from", 1), tests.get("to")
    if most == 0:
        return "empty-batch", "the batch is empty"
    if most is not None and most - least < 4096:
        admitted = [n for n in range(least, most + 1) if all(term.admits(n) for term in terms)]
        if len(admitted) == 1:
            if admitted == [1] and size.is_width:
                return "one-value", f"{size.noun} is 1"
            alone = admitted == [1] and 0 in size.parts
            return (
                "batch-of-one" if alone else f"{size.cause}-specific",
                f"{size.noun} is {admitted[0]}",
            )
    words = []
    if most is not None:
        words.append(f"from {least} to {most}" if "from" in tests else f"at most {most}")
    elif "from" in tests:
        words.append(f"over {least - 1}")
    steps = [
        f"{'a ' * (test == 'multiple')}{test} of {tests[test]}"
        for test in ("multiple", "no multiple")
        if test in tests
    ]
    steps += ["no power of 2"] * ("no power" in tests)
    kind = "multiple" if steps else "threshold"
    return f"{size.cause}-{kind}", f"{size.noun} is {' and '.join([*words, *steps])}"
