"""Whether the details of a printed cause agree with the settings of the fault."""

import re
from itertools import islice

from zoo.generated.kinds import TERMS, position
from zoo.generated.paths import SIZES
from zoo.generated.phrases import UnreadableError, numbers

LENGTHS = {"element": "width", "group": "rows", "channel": "channels", "row": TERMS, "term": TERMS}
NOUN = rf"\b({'|'.join(LENGTHS)})(?=s?\b)"
# Whether words are true of a range of the places in a length, given the words' numbers.
PLACES = {
    "some Xs": lambda at, n: True,
    "one X": lambda at, n: len(at) == 1,
    "every second X": lambda at, n: False,
    **dict.fromkeys(("the first Xs", "the first of the Xs"), lambda at, n: at.start == 0),
    **dict.fromkeys(("the last Xs", "the last of the Xs"), lambda at, n: at.stop == n),
    "the first X": lambda at, n: at == range(1),
    "the middle X": lambda at, n: at == range(n // 2, n // 2 + 1),
    "the last X": lambda at, n: at == range(n - 1, n),
    "X N": lambda at, n, k: at == range(k, k + 1),
    "the first N Xs": lambda at, n, k: at == range(k),
    "the last N Xs": lambda at, n, k: at == range(n - k, n),
    "the Xs from N on": lambda at, n, k: at == range(k, n),
    "all but the last X": lambda at, n: at == range(n - 1),
    "all but the last N Xs": lambda at, n, k: at == range(n - k),
    "the Xs after the last multiple of N": lambda at, n, k: at == range(n // k * k, n),
    "the Xs before the last multiple of N": lambda at, n, k: at == range(n // k * k),
    "the X at the last multiple of N": lambda at, n, k: [*at] == [(n - 1) // k * k],
    "Xs N to N of N": lambda at, n, i, j, k: n != k or at == range(i, j + 1),
}
# The parameters' gradients that each of these faults spoils.
SPOILS = {
    "one term of dweight": {"dweight"},
    "one term of dbias": {"dbias"},
    "last rows left out of dweight": {"dweight", "dbias"},
}


def wrong_place(kernel, text, samples):
    """A length at which the places that are named are not those of the fault."""
    kind, settings = kernel.fault.kind, kernel.fault.settings
    said = re.search("(?: at|leaves out|doubles) (.*?)(?: in each group)?$", text)
    holds = said and PLACES.get(re.sub(r"\d+", "N", re.sub(NOUN, "X", said[1])))
    if not holds:
        raise UnreadableError(text)
    named = LENGTHS[re.search(NOUN, said[1])[1]]
    # This fault is in every sum, and the others are along one length.
    own = TERMS if named == TERMS and kind.name == "tail left out of sums" else kind.blocked[0]
    for sample in islice(samples, 0, 600, 3):
        n, block = SIZES[own](sample.outline), settings["block"]
        first = position(n, **settings) if "place" in settings else n // block * block
        at = range(first, first + 1 if "place" in settings else n)
        if at and (SIZES[named](sample.outline) != n or not holds(at, n, *numbers(said[1]))):
            return f"where {own} is {n}, the fault is from {at[0]} to {at[-1]}"
    return None


def contradiction(kernel, cause, samples):
    """What is wrong in a cause of the right kind, if anything. `samples` have the fault."""
    settings, text = kernel.fault.settings, cause.text
    if cause.kind == "eps-fixed":
        if not (said := re.search(r"\d[\d.]*(e-?\d+)?", text)):
            raise UnreadableError(text)
        return None if float(said[0]) == settings["value"] else f"ε is {settings['value']}"
    if cause.kind == "writes-inputs":
        written = "x" if kernel.function == kernel.operator else "dy"
        return None if written in text.split() else f"it writes to {written}"
    if spoilt := SPOILS.get(kernel.kind):
        blamed, _, cleared = ({*re.findall(r"\w+", part)} for part in text.partition(":"))
        if blamed & {"dx", "dweight", "dbias"} - spoilt or (
            "right" in cleared and cleared & spoilt
        ):
            return f"it spoils {' and '.join(sorted(spoilt))}"
    if "block" not in settings or not cause.kind.startswith(("some-", "miscounted-")):
        return None
    if ("doubles" in text) != (settings.get("times") == 2):
        return f"the terms are counted {settings.get('times', 0)} times"
    return wrong_place(kernel, text, samples)
