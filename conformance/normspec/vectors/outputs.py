"""Which outputs a program writes, as the names in its files show."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from normspec.cases.case import Case
from normspec.oracle.outcome import SUBJECTS
from normspec.text import printable
from normspec.vectors.manifest import Manifest, read_header
from normspec_adapters import SetupError
from normspec_adapters.names import nearest

_STEADY = {"sum", "mean", "rstd"}
_MOST_HINTS = 5


class Written:
    """The names of the tensors in a folder of outputs."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self._is_old = manifest.spec_version == "1.0"
        self._offered = set(manifest.offer.features)
        self._seen: dict[tuple[str, str], set[str]] = defaultdict(set)
        unknown: dict[str, str] = {}
        for vector in () if self._is_old else manifest.cases:
            case, path = vector.recipe, folder / vector.file
            with suppress(SetupError):  # Judging says what is wrong with it.
                names = read_header(path).shapes.keys()
                self._seen[case.function, case.dtype] |= names
                for name in sorted(names - SUBJECTS.keys() - unknown.keys()):
                    unknown[name] = _hint(path, name, self.judged(case))
                if "mean" in names and not case.operator.centred and not case.backward:
                    why = f"{case.op} subtracts none. Leave it out."
                    unknown.setdefault("mean", printable(f"{path} has `mean`, but {why}", 2000))
        self.hints = [*unknown.values()][:_MOST_HINTS]
        """A sentence about each name that is no output."""

    def judged(self, case: Case) -> tuple[str, ...]:
        """The outputs that are looked at. Spec 1.0 had only those that a call must give."""
        return case.outputs if self._is_old else (*case.outputs, *case.further_outputs)

    def steady(self, case: Case) -> set[str]:
        """The further outputs that a function was said or seen to write, and so always must."""
        return (self._offered | self._seen[case.function, case.dtype]) & _STEADY


def _hint(path: Path, name: str, known: tuple[str, ...]) -> str:
    meant = nearest(name, known)
    advice = f" Did you mean `{meant}`?" * bool(meant) + f" Choose from: {', '.join(known)}."
    return printable(f"{path} has an unknown output, {name[:40]!r}.{advice}", 2000)
