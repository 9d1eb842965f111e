"""Under the interpreter a kernel computes what it would on a GPU. These need Triton."""

import subprocess
import sys

import pytest
import torch

import normspec
from normspec_adapters import NotApplicable, SetupError
from normspec_adapters.arrays import load_library
from normspec_adapters.targets import load_target

triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.language import range as steps  # noqa: E402
from triton.language import reduce, static_range  # noqa: E402
from triton.language.extra import libdevice  # noqa: E402
from triton.language.extra.libdevice import rsqrt  # noqa: E402

from normspec_adapters.interpreter import interpreting, trial  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@triton.jit
def apply(x, y, scalar, FUNCTION: tl.constexpr, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(y + at, FUNCTION(tl.load(x + at), scalar))


def run(function, values, dtype=torch.float32, to=torch.float32, scalar=0):
    x = torch.tensor(values, dtype=dtype)
    y = torch.empty(len(x), dtype=to)
    with interpreting():
        apply[(1,)](x, y, scalar, triton.jit(function), len(x))
    return y.double().tolist()


def same(x, scalar):
    return x


def test_bfloat16_is_rounded_to_nearest_even():
    ties = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, 2 - 2**-9]
    assert run(same, ties, to=torch.bfloat16) == [1, 1 + 2**-6, 1 + 2**-7, 2]


def test_float8_is_rounded_and_saturated():
    assert run(same, [17, 19, 1000, -1e9], to=torch.float8_e4m3fn) == [16, 20, 448, -448]
    assert run(same, [0.5, -448], torch.float8_e4m3fn) == [0.5, -448]


def test_bfloat16_arithmetic_is_on_values_and_stays_in_bfloat16():
    def function(x, scalar):
        return tl.where(x < 0.0, -x, x * x + 1.0)

    assert run(function, [-3, 2, 16, 0.5], torch.bfloat16) == [3, 5, 256, 1.25]


def test_a_float_argument_is_float32():
    def function(x, eps):
        return x + eps.to(tl.float32) + eps

    assert run(function, [0], torch.float16, scalar=2.0**-40) == [2.0**-39]


@pytest.mark.parametrize(
    ("dtype", "values", "total"),
    [
        (torch.bfloat16, [1] * 1024, 1024),  # Term by term it would stop at 256.
        (torch.float16, [6e4, 6e4, -1, -6e4], float("inf")),
    ],
)
def test_sums_are_trees_in_their_own_dtype(dtype, values, total):
    def function(x, scalar):
        return x.sum(0)

    assert run(function, values, dtype)[0] == total


@triton.jit
def _sum_and_most(total, most, other_total, other_most):
    return total + other_total, tl.maximum(most, other_most)


@triton.jit
def _larger(one, other):
    if one > other:
        other = one
    return other


def test_reductions_of_a_kernels_own():
    def function(x, scalar):
        rows = tl.reshape(x, (2, 2))
        total, most = tl.reduce((rows, rows), 1, _sum_and_most, keep_dims=True)
        return tl.reshape(rows * 0 + 100 * total + 10 * most, (4,)) + tl.reduce(x, 0, _larger)

    assert run(function, [1, 2, 4, 3]) == [324, 324, 744, 744]


def test_logic_is_element_by_element():
    def function(x, scalar):
        return (x > 1 and x < 4) + 2 * (x < 2 or not x < 4).to(tl.int32) + max(x, 3.0) * 10

    assert run(function, [1, 2, 3, 4]) == [32, 31, 31, 42]


def test_so_is_a_chain_of_comparisons():
    def function(x, scalar):
        return 1 < x <= 3

    assert run(function, [1, 2, 3, 4]) == [0, 1, 1, 0]


def test_fma_rounds_once():
    def function(x, scalar):
        return tl.fma(x, x, tl.full((), -1, x.dtype))

    assert run(function, [1 + 2**-4 + 2**-7], torch.bfloat16) == [149 / 1024]


def test_a_loop_counts_in_tensors():
    def function(x, count):
        for step in tl.range(1, count):
            x += step.to(tl.float32)
        return x

    assert run(function, [0], scalar=5) == [10]


def test_libdevice():
    def function(x, scalar):
        return rsqrt(x) + libdevice.div_rn(x, 8.0) + libdevice.erf(x * 0) + libdevice.floor(x / 3)

    assert run(function, [4, 16]) == [2, 7.25]


def test_what_it_cannot_do_is_not_applicable():
    def bessel(x, scalar):
        return libdevice.j0(x)

    def assembly(x, scalar):
        return tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 1)

    for function, reason in ((bessel, "j0"), (assembly, "assembly")):
        with pytest.raises(NotApplicable, match=reason):
            run(function, [1])


def test_bfloat16_atomics_round_each_sum():
    @triton.jit
    def add(totals):
        at = tl.arange(0, 4)
        tl.atomic_add(totals + at // 2, 1.0, at < 3)

    totals = torch.tensor([250, 1], dtype=torch.bfloat16)
    with interpreting():
        add[(5,)](totals)
    assert totals.tolist() == [256, 6]


def test_names_imported_from_the_language():
    def function(x, scalar):
        for step in static_range(3):
            x += step
        for step in steps(scalar):
            x += step
        return reduce(x, 0, _larger)

    assert run(function, [1, 2], scalar=4) == [11, 11]


def test_a_kernel_has_one_hash_here_and_for_a_gpu():
    def key(root):
        return triton.jit(function_of(root)).cache_key

    def function_of(root):
        def function(x):
            return root(x)

        return function

    with interpreting():
        inside = key(tl.sqrt)
    assert inside == key(tl.sqrt)


@triton.jit
def _reach(x, start, HOW: tl.constexpr):
    at = x[0] + start + tl.arange(0, 4)
    if HOW == "load":
        tl.load(at)
    elif HOW == "store":
        tl.store(at, 1)
    elif HOW == "add":
        tl.atomic_add(at, 1)
    else:
        tl.atomic_cas(at, tl.zeros([4], tl.int32), tl.full([4], 1, tl.int32))


@pytest.mark.parametrize("how", ["load", "store", "add", "swap"])
def test_a_kernel_stays_within_its_tensors(how):
    x, verb = torch.zeros(6, dtype=torch.int32), "reads" if how == "load" else "writes"
    with interpreting():
        for start in (-2, 2):
            with pytest.raises(IndexError, match=f"_reach {verb} outside its tensors"):
                _reach[(1,)]((x[1:2], x), start, how)
        assert not x.any()
        _reach[(1,)]((x[1:2],), 1, how)  # A view's whole storage is within reach.
    assert x.tolist() == [0, 0, *[how != "load"] * 4]


def test_a_kernel_may_choose_between_tensors_or_be_given_an_address():
    @triton.jit
    def choose(one, other):
        tl.store(tl.where(tl.arange(0, 2) == 0, one, other), 1)

    @triton.jit
    def follow(table):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 2)

    one, other = torch.zeros(1), torch.zeros(1)
    with interpreting():
        choose[(1,)](one, other)
        follow[(1,)](torch.tensor([other.data_ptr()]))
    assert (one, other) == (1, 2)


def test_a_dependent_launch_runs():
    def function(x, scalar):
        tl.extra.cuda.gdc_wait()
        tl.extra.cuda.gdc_launch_dependents()
        return x

    assert run(function, [3]) == [3]


def test_what_only_a_gpu_knows_is_not_applicable():
    with interpreting():
        compiled = _reach.warmup(None, 0, "load", grid=(1,))
        for owner in (compiled, torch.cuda.get_device_properties(0), triton.runtime.driver.active):
            assert not hasattr(owner, "n_regs")
            with pytest.raises(NotApplicable, match="lacks n_regs"):
                _ = owner.n_regs
        with pytest.raises(NotApplicable, match="lacks compiled kernels"):
            compiled[1, 1, 1]()


def test_code_around_a_kernel_finds_a_gpu_only_meanwhile():
    before = torch.empty, tl.load, triton.JITFunction.run
    with interpreting():
        x = torch.empty(1, device="cuda")
        with torch.cuda.device(x.device):
            assert x.is_cuda
            assert torch.cuda.current_device() < torch.cuda.device_count()
            assert torch.cuda.is_bf16_supported()
            assert not torch.cuda.is_current_stream_capturing()
            assert torch.cuda.get_device_properties(x.device).multi_processor_count > 1
    assert not x.is_cuda
    assert (torch.empty, tl.load, triton.JITFunction.run) == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_code_that_needs_a_real_gpu_is_not_applicable():
    with pytest.raises(NotApplicable, match="needs a GPU"), interpreting():
        torch.ones(1).cuda()


def test_an_interpreter_that_cannot_be_mended_is_refused(monkeypatch):
    monkeypatch.setattr(trial, "works", lambda: False)
    with pytest.raises(SetupError, match="cannot be used"):
        load_library("torch:interpreted")


KERNEL = """
import torch, triton, triton.language as tl

PROCESSORS = torch.cuda.get_device_properties(0).multi_processor_count

@triton.autotune([triton.Config({}, num_warps=n) for n in (2, 4)], key=["width"])
@triton.jit
def kernel(x, y, width, eps, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    start = tl.program_id(0) * width
    row = tl.load(x + start + at, at < width, 0).to(tl.float32)
    tl.store(y + start + at, row / (tl.sqrt(tl.sum(row * row) / width END), at < width)

def rms_norm(x, weight, *, eps):
    assert x.is_cuda
    x, width = x.contiguous(), x.shape[-1]
    y = torch.empty(x.shape, dtype=torch.float32, device="cuda")
    kernel[(x.numel() // width,)](x, y, width, eps, BLOCK=triton.next_power_of_2(width))
    return (y if weight is None else y * weight).to(x.dtype)
"""


@pytest.mark.parametrize(("end", "passes"), [("+ eps)", True), (") + eps", False)])
def test_a_file_of_kernels_gets_its_verdict(tmp_path, end, passes):
    (path := tmp_path / "kernel.py").write_text(KERNEL.replace("END", end))
    options = {"dtypes": ["bfloat16"], "clauses": ["eps.inside-sqrt"], "profile": "quick"}
    report = normspec.check(path, arrays="torch:interpreted", **options)
    assert report.passed == passes
    assert any(result.failed for result in report.results) != passes
    assert report.backend.device == "interpreted"


def test_tritons_own_switch_is_labelled_too(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    adapter = load_target({"rms_norm": lambda x, weight, *, eps: x}, arrays="torch")
    assert adapter.arrays == "torch:interpreted"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return torch.rms_norm(x, x.shape[-1:], weight, eps)", "no Triton kernel was launched"),
        ("assert x.device.type == 'cuda'", "it insists on a real GPU"),
    ],
)
def test_a_wrapper_that_never_reaches_its_kernel_gets_no_verdict(tmp_path, body, reason):
    (tmp_path / "fallback.py").write_text(
        f"import torch\ndef rms_norm(x, weight, *, eps):\n    {body}\n"
    )
    words = "run fallback.py --arrays torch:interpreted --dtype float32 --clause formula --jobs 1"
    command = [sys.executable, "-m", "normspec", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert reason in " ".join(done.stdout.split())


@pytest.mark.parametrize("arrays", ["triton", "interpreted", "torch:interpret", "torch:Triton"])
def test_a_guess_at_the_option_is_told_its_name(arrays):
    with pytest.raises(SetupError, match="--arrays torch:interpreted"):
        load_library(arrays)


def test_a_launcher_that_is_given_the_wrong_arrays_is_told_of_the_option():
    def rms_norm(x, weight, *, eps):
        raise AssertionError

    (failure,) = normspec.check(rms_norm, dtypes="float32", clauses="formula.definition").failures
    assert failure.message == "raised AssertionError: raise AssertionError"
    assert "--arrays torch:interpreted" in failure.cause.text
