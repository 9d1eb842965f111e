"""Writing the entries that excuse the faults of some reports, and no others."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict

from normspec.results.entries import Entry
from normspec.results.expected import MOST_BYTES, ExpectedFailures, parse_toml
from normspec.results.faults import Fault, worst_first
from normspec.results.report import Report
from normspec.spec import clauses
from normspec_adapters.errors import SetupError
from normspec_adapters.operators import DTYPES, OPS

_VERSION = re.compile(r"""^([ \t]*["']?format_version["']?[ \t]*=[ \t]*)[\w+]+""", re.MULTILINE)


def new_entries(reports: Iterable[Report], known: Sequence[Entry], *, strict: bool) -> list[Entry]:
    """An entry for each fault that would fail a run with the `known` ones."""
    added: list[Entry] = []
    for report in reports:
        found = worst_first(ExpectedFailures(failure=[*known, *added]).apply(report))
        added += [_entry(f, report) for f in found if f.unexpected and (strict or f.must)]
    return added


def appended(text: str, entries: Sequence[Entry]) -> str:
    """A file's text, or "" for a new one, with more entries. What people wrote stays as it is."""
    today = ExpectedFailures()
    text = text or f'format = "{today.format}"\nformat_version = {today.format_version}\n'
    if not entries:
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    more = "\n" * (not text.endswith("\n")) + "".join(map(_table, entries))
    text = _VERSION.sub(rf"\g<1>{today.format_version}", text, 1) + more.replace("\n", newline)
    if len(text.encode()) > MOST_BYTES:
        raise SetupError(f"The entries would be over the limit of {MOST_BYTES / 2**20:g} MiB.")
    try:
        parse_toml(text)
    except ValueError:
        raise SetupError(
            "Entries cannot be added to `failure = [...]`. Write each as a [[failure]] table."
        ) from None
    return text


def _entry(fault: Fault, report: Report) -> Entry:
    failure = fault.failure
    named, ops, dtypes = zip(*(result.cell for result in fault.results), strict=True)
    return Entry(
        reason=(fault.explanation or failure.message).strip() or "known",
        clause=sorted(set(named), key=[*clauses(), *named].index),
        ops=sorted(set(ops), key=[*OPS, *ops].index),
        dtypes=sorted(set(dtypes), key=[*DTYPES, *dtypes].index),
        backends=[report.backend.name],
        cause=fault.kind,
        condition=failure.condition or None,
        rank=failure.rank,
        symptom=fault.symptom,
    ).checked()


def _table(entry: Entry) -> str:
    fields = (f"{name} = {_toml(it)}\n" for name, it in asdict(entry).items() if it is not None)
    return f"\n[[failure]]\n{''.join(fields)}"


def _toml(value: str | list[str]) -> str:
    """With whatever is not printable escaped, so that it is safe in a terminal too."""
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    quoted = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"{}"'.format("".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in quoted))
