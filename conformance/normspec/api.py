"""The suite from Python."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from normspec.backend.session import Session
from normspec.backend.state import loading
from normspec.layers.target import load
from normspec.results.expected import load_expected
from normspec.results.faults import rank_named
from normspec.results.report import Report
from normspec.runner.plan import make_settings
from normspec.runner.remembered import Remembered
from normspec.runner.rerun import Replay, read_case, rerun
from normspec.runner.run import run_here
from normspec.runner.worker import Worker


def check(
    target: Any,
    *,
    ops: Iterable[str] = (),
    dtypes: Iterable[str] = (),
    clauses: Iterable[str] = (),
    arrays: str | None = None,
    conventions: Mapping[str, str] | None = None,
    shapes: Iterable[Sequence[int]] = (),
    profile: str = "standard",
    seed: int = 0,
    budget: str | float = 0,
    giant: bool = False,
    expect: str | Path | None = None,
    fail_on: str | None = None,
) -> Report:
    """Judge a backend against the spec, in this process.

    Parameters
    ----------
    target
        A function with one of the public names, a list, dict or module of such functions, an
        `Adapter`, or anything that the command line takes: ``"torch"``, ``"kernels.py"``. Or a
        layer of PyTorch, Flax, Keras or Equinox, which is judged at its own width and ε, and is
        left as it was.
    ops, dtypes, clauses
        Run only these. A clause may be given by the start of its id. A layer is judged in its own
        dtype, or a copy of it in each of `dtypes`.
    arrays
        ``LIBRARY[:DEVICE]``, the arrays that the functions take. NumPy's by default.
    conventions
        Those that the backend declares, such as ``{"momentum": "old"}``.
    shapes
        Shapes of x to try as well. A layer is identified on the first.
    profile
        ``"quick"``, ``"standard"`` or ``"thorough"``.
    seed
        The same seed gives the same cases.
    budget
        Go on searching for this long: seconds, or such as ``"10m"``. Failures are then kept in
        ``.normspec/``, and tried first the next time.
    giant
        Also try x of more than 2³¹ and 2³² elements, as the thorough profile does.
    expect
        A TOML file of expected failures.
    fail_on
        ``"crash"``, ``"wrong"``, ``"fragile"`` or ``"imprecise"``: only failures of this rank or
        worse keep the report from passing. By default any MUST that fails does.

    Returns
    -------
    Report
        It prints as a summary, and ``details()`` gives every fault in full. Its ``passed`` is
        true if the command line would exit with 0.

    Raises
    ------
    SetupError
        If the run cannot be made.
    """
    settings = make_settings(
        profile=profile,
        seed=seed,
        ops=ops,
        dtypes=dtypes,
        clauses=clauses,
        shapes=shapes,
        budget=budget,
        giant=giant,
    )
    expected, mildest = load_expected(expect), rank_named(fail_on)
    worker = Worker(target, settings, arrays, conventions)
    remembered = Remembered(worker.session.adapter.name, settings)
    report = run_here(worker, remembered)
    remembered.update(report)
    return replace(expected.apply(report), fail_on=mildest)


def replay(
    target: Any,
    case: str,
    *,
    arrays: str | None = None,
    conventions: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
) -> Replay:
    """Run one case again. A failure in a report prints the call to make.

    Returns
    -------
    Replay
        It prints the inputs and outputs. Its ``passed`` is true if the case passes now.
    """
    clause, recipe = read_case(case)
    shapes = make_settings(shapes=[] if shape is None else [shape]).shapes
    with loading():
        session = Session(load(target, arrays, conventions, [recipe.dtype], shapes))
    return rerun(session, clause, recipe)[1]
