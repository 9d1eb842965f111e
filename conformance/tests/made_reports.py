"""Small reports for testing the commands that read them."""

import typer
from typer.testing import CliRunner

from normspec.cli import publishing
from normspec.results.records import Backend, Result, Settings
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


def saved(path, *reports):
    save_reports(reports, path)
    return path


def command(name, *arguments):
    """Run one command. A SetupError, which `normspec` would print, is raised instead."""
    app = typer.Typer()
    app.command()(getattr(publishing, name))
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
