"""Judging the outputs that another program wrote."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from normspec.backend.arguments import History
from normspec.backend.invoke import no_result
from normspec.backend.outputs import missing
from normspec.backend.session import Session
from normspec.backend.state import judging
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import is_valid, shape_of
from normspec.cases.space import Choices
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import DEFINITION, Finding, attempt
from normspec.diagnosis.explain import explain
from normspec.diagnosis.severity import is_realistic
from normspec.oracle.form import check_form
from normspec.oracle.judge import observed_order
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.results.records import Backend, Cell, Failure, Support
from normspec.results.report import Report
from normspec.runner.run import Run
from normspec.runner.search import Searched
from normspec.runner.tally import Tally, tally
from normspec.spec import spec_version
from normspec.text import printable
from normspec.vectors.export import exportable
from normspec.vectors.manifest import BY_FILE, NAME, Manifest, load_manifest, read_tensors
from normspec.vectors.outputs import Written
from normspec.vectors.pairing import Pairing
from normspec_adapters import Conventions, Limits, SetupError, Unsupported
from normspec_adapters.operators import DTYPES, OPS

_IN_ANY_CALL = ("fused.statistics", "fused.wide-statistics", "fused.amax", "fused.rounding")
"""Clauses that need no feature, and so can be judged even if they have no files of their own."""
_NOT_EXPORTED = "it needs a feature that was not exported"


class Recorded(Session):
    """A backend that has answered already: it knows the exported cases and no others."""

    live = False
    compiles = interpreted = False
    limits = Limits()

    def __init__(self, manifest: Manifest, inputs: Path, outputs: Path, conventions: Conventions):
        self.conventions = conventions
        self._inputs, self._outputs = inputs, outputs
        self._files = {vector.recipe: vector.file for vector in manifest.cases}
        self.written = Written(manifest, outputs)
        self.answered: set[Case] = set()

    def prepare(self, case: Case) -> Call:
        if case not in self._files:
            raise Unsupported("the case was not exported")
        path = self._inputs / self._files[case]
        arrays, _ = read_tensors(path, case)
        if {name: (a.shape, a.dtype.name) for name, a in arrays.items()} != _inputs_of(case):
            raise SetupError(f"{path} does not hold the inputs that the manifest describes.")
        return Call(case, arrays)

    def call(self, call: Call, history: History | None) -> Outcome:
        path = self._outputs / self._files[call.case]
        try:
            tensors, notes = read_tensors(path, call.case)
        except SetupError as error:
            # Not `raised`, which a backend's conventions may excuse.
            subject = SUBJECTS[call.case.outputs[0]]
            return Outcome(
                call, problems=[Problem(subject, printable(f"no output: {error}"), fatal=True)]
            )
        if "unsupported" in notes:
            raise Unsupported(notes["unsupported"])
        self.answered.add(call.case)
        if "error" in notes:
            return no_result(call, f"raised: {notes['error']}")
        judged = self.written.judged(call.case)
        outcome = Outcome(call, {name: tensors[name] for name in judged if name in tensors})
        for name in call.case.outputs:
            if name not in tensors:
                outcome.problems.append(Problem(SUBJECTS[name], printable(f"{path} has no {name}")))
        check_form(outcome, self.conventions)
        if outcome.outputs:
            outcome.problems += missing(outcome, self.written.steady(call.case))
        return outcome

    def neighbours(self, case: Case) -> list[Case]:
        def path(each: Case) -> tuple[object, ...]:
            return (
                each.function,
                each.dtype,
                each.training,
                each.mask == "none",
                each.wide_parameters,
                each.keywords,
                each.activation,
                each.out_dtype,
            )

        alike = [each for each in self._files if path(each) == path(case) and each.eps > 0]
        usual = [each for each in alike if each.data == "normal" and each.size <= 2**14]
        same = [each for each in usual if (each.shape, each.axes) == (case.shape, case.axes)]
        return same + usual[:: max(1, len(usual) // 20)]

    def file_of(self, case: Case) -> str:
        return self._files[case]


class _Marker:
    """Stands in for a worker."""

    def __init__(self, manifest: Manifest, session: Recorded) -> None:
        self._session, self._declined = session, manifest.declined
        self._coverage = {(each.function, each.dtype): each for each in manifest.coverage}
        self._shapes, self._exported = manifest.settings.shapes, [v.recipe for v in manifest.cases]
        self._is_plain = not manifest.offer.features
        self._cases: dict[Cell, list[Case]] = defaultdict(list)
        for vector in manifest.cases:
            case = vector.recipe
            self._cases[Cell(vector.clause, case.op, case.dtype)].append(case)

    def tally(self, cell: Cell, earlier: Sequence[Case]) -> Tally:
        if not exportable(cell):
            return Tally(note="it needs a backend that normspec can call")
        check, cases = CHECKS[cell.clause], self._cases[cell]
        left_out = self._declined.get(" ".join(cell), 0)
        if self._is_plain and cell.clause in _IN_ANY_CALL:
            cases, left_out = self._cases[cell._replace(clause=DEFINITION)], 0
        elif self._is_plain and cell.clause.startswith("fused"):
            left_out = left_out or 1  # The manifests of spec 1.0 do not count them.
        # No feature can be taken away, to see whether a wrong gradient is its doing.
        claims = (*check.claims, *["gradient"] * cell.clause.startswith("fused"))
        check = replace(check, procedure=BY_FILE[check.procedure], claims=claims)
        total = tally(self._session, check, cases)
        if left_out:
            total.declined += left_out
            total.note = _NOT_EXPORTED
        return total

    def search(
        self, plain: Case, known: Sequence[Finding], draws: Sequence[Choices], again: bool
    ) -> Searched:
        """The covering arrays were exported as cases of size.any, and have been judged there."""
        key = plain.function, plain.dtype
        return Searched({}, self._coverage.get(key), support=self._support(*key))

    def _support(self, function: str, dtype: str) -> Support | None:
        """A function that answered nothing is one that the program lacks."""
        answered = {c for c in self._session.answered if (c.function, c.dtype) == (function, dtype)}
        ordinary = (c for c in self._exported if c.function == function and is_realistic(c))
        declined = any(ordinary) and not any(map(is_realistic, answered))
        shapes = [shape for shape in self._shapes if any(c.shape == shape for c in answered)]
        why = "its outputs say unsupported" * declined
        return Support(function, dtype, why, shapes, self._order(answered)) if answered else None

    def _order(self, answered: set[Case]) -> str:
        """The order of rounding in the plainest call that shows it."""
        telling = (
            case
            for case in self._exported
            if case.narrow and not case.backward and case.size >= 64 and case in answered
            if (case.data, case.weight, case.mask) == ("normal", "random", "none")
        )
        # A bias can let both orders fit.
        plainest = sorted(telling, key=lambda case: ("bias" in case.inputs, len(case.unusual())))
        outcomes = filter(None, (attempt(values, self._session, case) for case in plainest[:5]))
        orders = (observed_order(outcome, self._session.conventions) for outcome in outcomes)
        return next(filter(None, orders), "")

    def explain(self, findings: list[Finding]) -> list[Failure]:
        failures = explain(self._session, findings)
        for failure in failures:
            failure.inputs["file"] = self._session.file_of(failure.case)
        return failures


@judging()
def judge_outputs(vectors: Path, outputs: Path, name: str, declared: Mapping[str, str]) -> Report:
    """The report on the files in `outputs`, which answer those in `vectors`."""
    manifest = load_manifest(vectors)
    vectors = vectors.parent if vectors.name == NAME else vectors
    if manifest.spec_version.partition(".")[0] != spec_version().partition(".")[0]:
        raise SetupError(
            f"{vectors} is of spec {manifest.spec_version}, and this is {spec_version()}."
        )
    if len(manifest.cases) != manifest.total or manifest.settings.shard:
        raise SetupError(f"The manifest in {vectors} no longer lists its {manifest.total} cases.")
    for vector in manifest.cases:
        case = vector.recipe
        known = (
            vector.clause in CHECKS and case.op in OPS and CHECKS[vector.clause].concerns(case.op)
        )
        if not known or case.dtype not in DTYPES or not is_valid(case) or case.steps:
            raise SetupError(
                f"The manifest in {vectors} has an unknown or invalid case: {vector.file}."
            )
    if not outputs.is_dir() or outputs.samefile(vectors):
        raise SetupError(f"{outputs} must be the folder of outputs, apart from the vectors.")
    conventions = Conventions().declare(manifest.conventions).declare(declared)
    pairing = Pairing(manifest, vectors, outputs, conventions)
    session = Recorded(manifest, vectors, outputs, conventions)
    hints = session.written.hints
    # A plain export may be answered by a program that has always written more than it was asked.
    if hints and manifest.offer.features:
        raise SetupError(hints[0])
    marker, run = _Marker(manifest, session), Run(manifest.settings)
    for unit in run.units:
        run.run_unit(marker, unit)
    note = "judged from files, so without the clauses that need a live backend"
    backend = Backend(
        printable(name), "", "", "unknown device", {}, conventions.as_dict(), note=note, hints=hints
    )
    report = run.report(backend)
    if report.failures:
        pairing.refuse_if_foreign()
    return report


def _inputs_of(case: Case) -> dict[str, tuple[tuple[int, ...], str]]:
    return {name: (shape_of(case, name), case.dtype_of(name)) for name in case.inputs}
