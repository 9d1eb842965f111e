"""Small reports for testing the commands that read them."""

from typer.testing import CliRunner

from normspec.cases.case import Case
from normspec.cli import _app
from normspec.results.records import (
    Backend,
    Cause,
    Cell,
    Example,
    Failure,
    Result,
    Settings,
    worst_rank,
)
from normspec.results.report import Report
from normspec.results.storage import save_reports
from normspec.spec import clauses, spec_version


def result(status="pass", clause="eps.value", op="layer_norm", dtype="float32", **fields):
    return Result(clause, op, dtype, clauses()[clause].level, status, **fields)


HIDDEN = result("not applicable", hidden_by="formula.definition")


def backend(name="kernel", **fields):
    usual = {"arrays": "numpy", "device": "cpu", "versions": {"kernel": "1.2"}, "conventions": {}}
    return Backend(name=name, target="kernel.py", **usual | fields)


def report(*results, name="kernel", **fields):
    usual = {
        "spec_version": spec_version(),
        "suite_version": "1.0.0",
        "backend": backend(name),
        "settings": Settings(),
        "complete": True,
        "seconds": 1.0,
        "failures": [],
    }
    return Report(results=list(results), **usual | fields)


def failure(*named, rank="wrong", kind="", condition="", error=0.5, dtype="float32", **fields):
    """A fault of layer_norm under some clauses. With a condition and no kind, that is its cause."""
    named, case = named or ("eps.value",), Case("layer_norm", dtype, (1, 2))
    cause = Cause(kind, f"the text of {kind}") if kind else None
    if condition and not kind:
        cause = Cause("width", f"fails only when {condition}", is_condition=True)
    usual = {
        "cause": cause,
        "condition": condition,
        "rank": rank,
        "symptom": "exception" if rank == "crash" else "output",
        "message": "y[0] is 1",
        "inputs": {"x": "[[1, 3]]"},
        "worst": Example(named[0], case.but(shape=(8, 8192)), "y[7] is 9", error),
    }
    cells = [Cell(clause, case.op, dtype) for clause in named]
    return Failure(named[0], named[0], case, cells=cells, **usual | fields)


def failing(*failures, **fields):
    """A report with these faults, and a pass on the definition in float64."""
    results = [result(clause="formula.definition", dtype="float64", cases=9)]
    for cell in dict.fromkeys(cell for each in failures for cell in each.cells):
        its = [each for each in failures if cell in each.cells]
        status = "error" if its[0].symptom in ("exception", "death") else "fail"
        results.append(result(status, *cell, cases=1, rank=worst_rank(f.rank for f in its)))
    return report(*results, failures=list(failures), **fields)


def saved(path, *reports):
    save_reports(reports, path)
    return path


def command(name, *arguments):
    """Run one command. A SetupError, which `normspec` would print, is raised instead."""
    return CliRunner().invoke(_app(), [name, *map(str, arguments)], catch_exceptions=False)
