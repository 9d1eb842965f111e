"""Whether what a failure says of a generated kernel is true, decided without the suite.

A condition is false only if a call is found that shows it to be, and whole if none is found that
meets it off the kernel's path.
"""

import re
from dataclasses import dataclass, field
from itertools import islice

from zoo.generated.causes import TRUE, VAGUE
from zoo.generated.details import contradiction
from zoo.generated.judge import Reference, breaks
from zoo.generated.phrases import EARLIER_CALL, UnreadableError, numbers, read
from zoo.generated.samples import search
from zoo.generated.witness import LARGEST
from zoo.kernel import public

ONLY = "fails only when"
BUDGET = 2**21
"""For how many elements a phrase is tried, beyond the first few calls."""


@dataclass
class Verdict:
    true_cause: bool = False
    whole: bool = False
    false: list = field(default_factory=list)
    """Each claim that is false, and why."""
    unreadable: list = field(default_factory=list)
    gap: str = ""
    """Why the condition is not whole."""


def conditions(failure):
    """The words of each printed condition, and the words that lead up to it."""
    cause = failure.cause
    text = cause.text if cause else ""
    if said := re.fullmatch("(fails only when|fails when|seen when) (.*)", text):
        yield said[2], said[1]
    elif said := re.fullmatch(r"passes up to width (\d+) and fails from \d+", text):
        yield f"the width is over {said[1]}", ONLY
    elif cause and cause.is_condition:
        raise UnreadableError(text)
    if failure.condition and not (cause and cause.is_condition):
        yield failure.condition, failure.lead


@dataclass
class Trial:
    """The calls of one kernel, in the dtypes of one failure."""

    kernel: object
    dtypes: list
    words: str

    def calls(self, meeting, breaking=(), **limits):
        kernel = self.kernel
        own = (n for c in kernel.witness.conditions for n in c.values if isinstance(n, int))
        edges = [*own, *numbers(self.words)]
        meeting = [each for each in meeting if each.subject != "values"]
        return search(kernel.function, self.dtypes, meeting, breaking, edges, **limits)

    def excluded_failure(self, phrase):
        """A call that breaks a MUST, though the phrase is not true of it."""
        kernel, spent = self.kernel, 0
        if phrase.words == EARLIER_CALL and kernel.fault.stateful:
            return None
        found = self.calls(kernel.witness.conditions, [phrase], largest=LARGEST)
        found = sorted(found, key=lambda sample: sample.outline.x.size)
        # From the smallest to the largest, and then more thickly.
        spread = [*found[:4], *found[4 :: len(found) // 12 + 1], *found[5 :: len(found) // 60 + 1]]
        for attempt, sample in enumerate(spread):
            if attempt >= 3 and spent + sample.outline.x.size > BUDGET:
                continue
            spent += sample.outline.x.size
            witness = sample.witness(kernel.fault)
            if (
                breaks(kernel.functions()[kernel.function], witness.calls())
                and not phrase.holds(next(witness.calls()))
                and not breaks(public(kernel.function, Reference), witness.calls())
            ):
                return sample
        return None

    def gap(self, phrases):
        """Why the phrases do not imply the path, or "" if they do."""
        if not any(self.calls(phrases)):
            return "no call meets it"
        for condition in self.kernel.path:
            for sample in islice(self.calls(phrases, [condition]), 1):
                return f"it does not imply that {condition}: {sample}"
        return ""


def judge(kernel, failure):
    """The verdict on what one failure prints."""
    verdict, phrases = Verdict(), []
    dtypes = sorted({cell.dtype for cell in failure.cells})
    try:
        said = [(words, lead, read(words)) for words, lead in conditions(failure)]
    except UnreadableError as error:
        said, verdict.unreadable = [], [str(error)]
    trial = Trial(kernel, dtypes, " ".join(words for words, *_ in said))
    for words, lead, each in said:
        phrases += each
        for phrase in each if lead == ONLY else ():
            if sample := trial.excluded_failure(phrase):
                verdict.false.append(f'"{phrase.words}" leaves out a call that fails: {sample}')
        if lead == "fails when" and (gap := trial.gap(each)):
            verdict.false.append(f'"fails when {words}", but {gap}')
        if lead == "seen when" and not any(trial.calls([*kernel.witness.conditions, *each])):
            verdict.false.append(f'"seen when {words}", but no such call has the fault')
    sound = not verdict.false and not verdict.unreadable

    for cause in (c for c in (failure.cause, failure.pattern) if c and not c.is_condition):
        if cause.kind not in TRUE[kernel.kind] | VAGUE[kernel.kind]:
            verdict.false.append(f"{cause.kind} is not true of this kind of fault")
            continue
        try:
            samples = trial.calls([*kernel.witness.conditions, *phrases])
            if wrong := contradiction(kernel, cause, samples):
                verdict.false.append(f'"{cause.text}", but {wrong}')
            else:
                verdict.true_cause |= cause.kind in TRUE[kernel.kind]
        except UnreadableError as error:
            verdict.unreadable.append(str(error))

    # The dtypes alone explain nothing.
    bare = not phrases or all(condition.subject == "dtype" for condition in kernel.path)
    if sound:
        verdict.gap = trial.gap(phrases) or "only its dtypes" * (bare and not verdict.true_cause)
        verdict.whole = not verdict.gap
    return verdict
