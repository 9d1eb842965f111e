"""Commands for the author of a backend: `init`, `show` and `replay`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from normspec.cli import options
from normspec.text import printable
from normspec_adapters.errors import SetupError, choose


def init(
    file: Annotated[Path, Argument(metavar="[FILE]", show_default=False)] = Path("kernels.py"),
    arrays: options.Arrays = None,
    fused: Annotated[
        bool, Option("--fused", help="Start with a residual, a gate and a quantised output.")
    ] = False,
) -> None:
    """Write a starter file of kernels, by default kernels.py."""
    from normspec.files import write_atomically
    from normspec.render.starter import LIBRARIES, starter

    library = choose("array library", (arrays or "numpy").partition(":")[0], LIBRARIES)
    if file.suffix.lower() != ".py":
        raise SetupError(f"The file's name must end in .py, unlike {file}.")
    if file.exists():
        raise SetupError(f"{file} exists already. Give another name.")
    words = ["normspec", "run", str(file), *(["--arrays", arrays] if arrays else [])]
    command = printable(shlex.join(words))
    write_atomically(file, starter(library, command, fused=fused).encode())
    print(f"Wrote {printable(str(file))}. Now run: {command}")


def show(
    clause: Annotated[str, Argument(metavar="[CLAUSE]", help="An id, or the start of some.")] = "",
) -> None:
    """Print a clause of the spec, or list them all."""
    from normspec.spec import clause_prefix, clauses

    if not clause:
        for each in clauses().values():
            print(f"{each.id:<26}{each.level:<8}{each.title}")
        return
    prefix = clause_prefix(clause)
    chosen = (each for each in clauses().values() if each.id.startswith(prefix))
    print("\n\n\n".join(f"{c.id} ({c.level}): {c.title}\n\n{c.text}" for c in chosen))


def replay(
    target: Annotated[str, Argument(help="As for `run`.")],
    case: Annotated[str, Argument(help="The case, as a failure prints it.")],
    arrays: options.Arrays = None,
    conventions: options.Conventions = None,
    shape: Annotated[
        str | None, Option(metavar="D,D,...", help="For a layer: the first that `run` was given.")
    ] = None,
    script: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a script that needs no normspec.")
    ] = None,
) -> None:
    """Run one case again, in this process, so that prints and debuggers work."""
    from normspec.backend.state import loading
    from normspec.cases.call import Call
    from normspec.files import require_writable, write_atomically
    from normspec.layers.target import load
    from normspec.render.scripts.script import draft_script, write_script
    from normspec.runner.plan import make_settings
    from normspec.runner.rerun import Recorder, read_case, rerun

    check, recipe = read_case(case)
    declared = options.parse_conventions(conventions)
    shapes = make_settings(shapes=[] if shape is None else [options.parse_shape(shape)]).shapes

    def draft(call: Call) -> None:
        """In case the backend takes this process down."""
        if script:
            write_atomically(script, draft_script(session, target, call).encode())

    with loading():
        session = Recorder(load(target, arrays, declared, [recipe.dtype], shapes), draft)
    if script:
        if script.resolve() in (Path(target).resolve(), Path(target.rpartition(":")[0]).resolve()):
            raise SetupError(f"{script} is the target itself. Give the script another name.")
        require_writable(script)
    outcome, result = rerun(session, check, recipe)
    print(result)
    if script:
        write_atomically(script, write_script(session, target, check, outcome).encode())
        print(f"Wrote {printable(str(script))}.")
    raise Exit(0 if result.passed else 1)
