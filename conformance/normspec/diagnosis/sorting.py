"""Setting the faults of one operator against each other, once all are known."""

from collections.abc import Iterable

from normspec.diagnosis.blame import STEP
from normspec.diagnosis.faults import OF_16_BITS, Fault, is_optional
from normspec.results.records import Cause
from normspec.text import listed

_SIGNS = [*OF_16_BITS, ""]


def sorted_out(faults: list[Fault]) -> list[Fault]:
    _reassign(faults)
    # Two with no mechanism may be one fault on two paths, so that neither is the only one.
    marks = {
        fault: (fault.smallest.clause, fault.smallest.symptom, fault.smallest.case.function)
        for fault in faults
        if not fault.diagnosis
    }
    for fault, mark in marks.items():
        if [*marks.values()].count(mark) > 1:
            fault.condition = fault.condition._replace(only=False)
    return _with_16_bits_joined(faults)


def joined_to(fault: Fault, others: Iterable[Fault]) -> Fault | None:
    """The weakness of the same function's 16-bit arithmetic of which a fault is one more sign."""
    case = fault.smallest.case
    alike = (
        other
        for other in others
        if other.diagnosis and other.has(case.function) and other.condition.holds(case)
        if _sign_of_16_bits(other) in _SIGNS
    )
    return next(alike, None) if _sign_of_16_bits(fault) in _SIGNS else None


def _with_16_bits_joined(faults: list[Fault]) -> list[Fault]:
    """Join the ways in which one function's 16-bit arithmetic fails, and say each."""
    signs = {fault: sign for fault in faults if (sign := _sign_of_16_bits(fault)) in _SIGNS}
    groups: dict[Fault, list[Fault]] = {}
    for fault in sorted(signs, key=lambda fault: (not fault.diagnosis, _SIGNS.index(signs[fault]))):
        groups.setdefault(joined_to(fault, groups) or fault, []).append(fault)
    for first, (_, *others) in groups.items():
        also = dict.fromkeys(signs[each] for each in others if signs[each] not in (first.kind, ""))
        if first.diagnosis and also:
            text = f"{first.diagnosis.cause.text}; also {listed([OF_16_BITS[k] for k in also])}"
            first.diagnosis = first.diagnosis._replace(cause=Cause(first.kind, text))
        first.add(*(finding for other in others for finding in other.findings))
    return [fault for fault in faults if fault in groups or fault not in signs]


def _sign_of_16_bits(fault: Fault) -> str | None:
    """The kind of its cause, or what its clause stands for, if it may be a matter of 16 bits."""
    clause = fault.smallest.clause
    if is_optional(fault.findings[0]) or not all(each.case.narrow for each in fault.findings):
        return None
    if fault.diagnosis:
        return fault.kind
    of_accuracy = clause.startswith("accuracy.") and fault.smallest.symptom == "output"
    return "large-mean" * (clause == "accuracy.offset") if of_accuracy else None


def _reassign(faults: list[Fault]) -> None:
    """Give a narrow fault the gross findings on its path that a wider one was given before it."""
    narrow = [fault for fault in faults if fault.condition.is_narrow]
    for wide in (fault for fault in faults if fault not in narrow):
        limit = STEP * wide.error
        kept = []
        for finding in wide.findings:
            takers = (f for f in narrow if finding.problem.error > limit and f.covers(finding))
            if fault := next(takers, None):
                fault.add(finding)
            else:
                kept.append(finding)
        wide.restart(*kept)
