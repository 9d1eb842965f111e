"""Time normspec beside its peers, in one run, and print the tables of docs/performance.md.

python conformance/benchmarks/benchmark.py [SECTION ...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

import normspec
import normspec_reference
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import plainest
from normspec.cases.plan import EFFORTS, endless, plans
from normspec.checks.procedures import values
from normspec.runner.drawing import draw_choices

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NORMSPEC = str(Path(sys.executable).with_name("normspec"))


def process(*command, repeat=3, cwd=None):
    """The median wall time of a whole process, which may find failures but must not break."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        done = subprocess.run([str(word) for word in command], capture_output=True, cwd=cwd)
        times.append(time.perf_counter() - start)
        assert done.returncode in (0, 1), done.stderr.decode()
        assert b"Traceback" not in done.stderr, done.stderr.decode()
    return statistics.median(times)


def row(what, ours, peer, target, unit="s"):
    ratio = ours / peer
    met = "met" if ratio <= target else "**missed**"
    print(f"| {what} | {ours:.3g} {unit} | {peer:.3g} {unit} | {ratio:.2f} | {target:g}, {met} |")


def runs():
    peer = process(sys.executable, HERE / "torch_samples.py")
    quick = process(NORMSPEC, "run", "torch", "--profile", "quick")
    standard = process(NORMSPEC, "run", "torch")
    row("`run torch --profile quick`", quick, peer, 1)
    row("`run torch`", standard, peer, 4)
    row("`run flax`", process(NORMSPEC, "run", "flax", repeat=1), standard, 3)


def cases():
    """Planning, filling, calling and judging, against a Hypothesis test on the same shapes."""
    xps, eps, plain = make_strategies_namespace(np), 1e-5, plainest("layer_norm", "float32")
    session = Session(normspec.Adapter(name="", functions=[normspec_reference.layer_norm]))
    # Imports and Hypothesis's start-up are paid once, and would fall on whichever side went first.
    values(session, plain)
    draws, effort = endless(draw_choices(0), 0), EFFORTS["quick"]._replace(paths=500, largest=2**12)
    start, shapes = time.perf_counter(), []
    plan = plans(plain, ["parameters"], effort, seed=0)[0]
    for levels, choices in plan.rows(session.meter, draws):
        case = plan.space.case(levels, choices, 2**13)
        assert not values(session, case).problems
        plan.cover(levels, plan.space.row(case))
        shapes.append(case.shape)
    ours = (time.perf_counter() - start) / len(shapes)
    examples = []

    @settings(max_examples=400, database=None, deadline=None, suppress_health_check=HealthCheck)
    @given(st.sampled_from(shapes), st.data())
    def plain_test(shape, data):
        x, weight, bias = (
            data.draw(xps.arrays(np.float32, size, elements={"min_value": -8, "max_value": 8}))
            for size in (shape, shape[-1], shape[-1])
        )
        y = normspec_reference.layer_norm(x, weight, bias, axes=(-1,), eps=eps)
        want = normspec_reference.layer_norm(x.astype(float), weight, bias, axes=(-1,), eps=eps)
        examples.append(np.allclose(y, want, atol=1e-3))

    peer = timeit.timeit(plain_test, number=1) / len(examples)
    row("One case, planned and judged", ours * 1e3, peer * 1e3, 0.25, "ms")


def judging():
    (small, our_time, our_memory), (peer_small, peer_time, peer_memory) = (
        map(float, subprocess.check_output([sys.executable, HERE / "judging.py", who]).split())
        for who in ("normspec", "peer")
    )
    row("`assert_correct` on 4 × 64", small * 1e3, peer_small * 1e3, 5, "ms")
    row("`assert_correct` on 4096 × 4096", our_time, peer_time, 0.5)
    row("The same, extra memory", our_memory, peer_memory, 0.25, "MB")


def fused():
    """The reference with every optional keyword, beside the same code with none."""
    every, plain = (
        process(NORMSPEC, "run", target, repeat=1) for target in ("reference-fused", "numpy")
    )
    row("`run reference-fused`", every, plain, 3)


def reference():
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    arrays = fill(Case("layer_norm", "float32", (4096, 4096))).arrays
    node = helper.make_node("LayerNormalization", ["x", "weight", "bias"], ["y"], epsilon=1e-5)
    evaluator = ReferenceEvaluator(node)
    ours, peer = (
        min(timeit.repeat(function, number=1, repeat=9))
        for function in (
            lambda: normspec_reference.layer_norm(**arrays, axes=(-1,), eps=1e-5),
            lambda: evaluator.run(None, arrays),
        )
    )
    row("The reference's LayerNorm, 4096 × 4096", ours, peer, 1)


def startup():
    peer = process(sys.executable, "-c", "import numpy", repeat=15)
    report = ROOT / "docs/results/torch.json"
    for words in (["--help"], ["show", "eps.value"], ["table", report]):
        row(f"`{words[0]}`", process(NORMSPEC, *words, repeat=15), peer, 3)


def interfaces():
    """Each door on one operator: as it comes, and with `--shape` of 0.5 and 5 million elements."""
    print("\n| Interface | As it comes | 128 × 4096 | 1280 × 4096 |\n| --- | --- | --- | --- |")
    columns = []
    for shape in (None, (128, 4096), (1280, 4096)):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(_interfaces(Path(folder), shape))
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]:.2g} s |" for column in columns))


def _interfaces(folder, shape):
    def timed(*command):
        return process(*command, repeat=1, cwd=folder)

    flag = ["--shape", ",".join(map(str, shape))] if shape else []
    options = f"ops=['rms_norm'], shapes={[shape] if shape else []}"
    timed(NORMSPEC, "init")
    test = f"import normspec\ntest_norms = normspec.suite('kernels.py', {options})\n"
    (folder / "test_norms.py").write_text(test)
    width = shape[0] * 32 if shape else 64
    layer = (
        "import numpy as np\nlayer = lambda x: x / np.sqrt((x * x).mean(-1)[..., None] + 1e-6)\n"
    )
    (folder / "layer.py").write_text(layer)
    export = ["--op", "rms_norm", "--dtype", "float32", "--without", "backward", *flag]
    checking = f"import normspec; normspec.check('kernels.py', {options})"
    times = {
        "`run`": timed(NORMSPEC, "run", "kernels.py", "--op", "rms_norm", *flag),
        "`check`": timed(sys.executable, "-c", checking),
        "pytest": timed(sys.executable, "-m", "pytest", "-q"),
        "`export`": timed(NORMSPEC, "export", "vectors", *export),
    }
    timed("cc", "-O2", ROOT / "docs/examples/rms_norm.c", "-o", "kernel", "-lm")
    (folder / "outputs").mkdir()
    timed(folder / "kernel", "outputs", *(folder / "vectors").glob("*.safetensors"))
    times["`judge`"] = timed(NORMSPEC, "judge", "vectors", "outputs")
    times["`identify`"] = timed(NORMSPEC, "identify", "layer.py:layer", "--shape", f"4,{width}")
    return times


SECTIONS = {
    each.__name__: each for each in (runs, fused, cases, judging, reference, startup, interfaces)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"Unknown section {unknown.pop()!r}. Choose from: {', '.join(SECTIONS)}.")
    print("| What | normspec | Peer | Ratio | Target ratio |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
