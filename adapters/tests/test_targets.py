import os
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from normspec_adapters import SetupError
from normspec_adapters.backends import BUILTINS
from normspec_adapters.names import meant_by
from normspec_adapters.targets import import_target, installed_targets, load_target

KERNEL = "def rms_norm(x, weight, *, eps):\n    return 'ε'\n"
ADAPTER = (
    KERNEL
    + "from normspec_adapters import Adapter\n"
    + "mine = Adapter(name='Mine', functions=[rms_norm], conventions={'momentum': 'old'})\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def answer(adapter):
    return adapter.kernels["rms_norm"].function(0, 0, eps=0)


@pytest.mark.parametrize("name", ["kernel.py", "my kernel.PY", "numpy.py"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_as_people_save_them(folder, name, encoding, newline):
    (folder / name).write_text(KERNEL, encoding=encoding, newline=newline)
    adapter = load_target(name)
    assert (adapter.name, answer(adapter)) == (name, "ε")


def test_an_edit_that_keeps_size_and_time_is_seen(folder):
    path = folder / "kernel.py"
    for letter in "εσ":
        path.write_text(KERNEL.replace("ε", letter), encoding="utf-8")
        os.utime(path, (1, 1))
        assert answer(load_target(path)) == letter


def test_a_file_imports_its_neighbours(folder):
    (folder / "src").mkdir()
    (folder / "src/neighbour.py").write_text(KERNEL, encoding="utf-8")
    (folder / "src/kernel.py").write_text("from neighbour import rms_norm")
    assert answer(load_target("src/kernel.py")) == "ε"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_module", "cannot be imported: ModuleNotFoundError.*no_such_module"),
        ("def (", "cannot be imported: SyntaxError"),
        ("raise SystemExit(0)", "cannot be imported: SystemExit"),
        ("", "no known function. Define any of: layer_norm"),
        ("def RMSNorm(x): ...", "`RMSNorm` is not a known name.*did you mean `rms_norm`"),
        ("class LayerNorm: ...\ndef rms_bwd(): ...", "`layer_norm`.*`rms_norm_backward`"),
    ],
)
def test_a_file_that_will_not_do(folder, source, message):
    (folder / "kernel.py").write_text(source)
    with pytest.raises(SetupError, match=message):
        load_target("kernel.py")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("missing.py", "no file missing.py"),
        ("pytorch", "Did you mean `torch`"),
        ("torch:cdua", "Did you mean `torch:cuda`"),
        ("no_such_module:adapter", "No module named 'no_such_module'"),
        ("json:adapter", "no attribute 'adapter'"),
    ],
)
def test_unknown_targets(target, message):
    with pytest.raises(SetupError, match=message):
        load_target(target)


def test_a_builtin_in_any_letter_case():
    assert load_target(" NumPy ").name == "numpy"


@pytest.mark.parametrize("target", ["local_backend:mine", "local_backend.py:mine"])
def test_an_adapter_in_a_module_takes_further_conventions(folder, target):
    (folder / "local_backend.py").write_text(ADAPTER, encoding="utf-8")
    adapter = load_target(target, arrays="torch", conventions={"weight": "one-plus"})
    assert (adapter.name, adapter.arrays) == ("Mine", "torch")
    assert (adapter.declared.momentum, adapter.declared.weight) == ("old", "one-plus")


def test_entry_points(folder, monkeypatch):
    (folder / "plugged_backend.py").write_text(ADAPTER, encoding="utf-8")
    (info := folder / "plugged-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugged\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[normspec.targets]\nplugged = plugged_backend:mine\n")
    monkeypatch.syspath_prepend(folder)
    assert "plugged" in installed_targets()
    assert load_target("plugged").name == "Mine"


def test_python_objects():
    def rms_norm(x, weight, *, eps):
        return "ε"

    for target in (rms_norm, [rms_norm], {"rms_norm": rms_norm}):
        assert answer(load_target(target)) == "ε"


@pytest.mark.parametrize(("target", "builtin"), [b for b in BUILTINS.items() if b[0] != "numpy"])
def test_a_missing_framework_is_one_line(monkeypatch, target, builtin):
    missing = builtin.needs[-1]
    monkeypatch.setitem(sys.modules, missing, None)
    missing = next(name for name in builtin.needs if not find_spec(name))
    assert target not in installed_targets()
    with pytest.raises(SetupError, match=rf"^{missing} is not installed.*\[{builtin.extra}\].*\Z"):
        load_target(target)


NEAR = {
    "rms_norm": "rmsnorm RMSNorm rms_norm_fwd rms_norm_forward fused_rms_norm rms_nrom rms",
    "rms_norm_backward": "rms_norm_grad rms_norm_bwd rms_norm_vjp rmsnorm_backward grad_rms_norm "
    "rms_norm_backwards rms_norm_bakward RMSNormBackward rms_norm_bw rms_norm_gradient",
    "layer_norm": "layernorm LayerNorm layer_norm_forward layer_normalization ln_fwd layer_nrm",
    "batch_norm": "batchnorm batch_norm2d BatchNorm1d",
    "group_norm_backward": "groupnorm_bwd",
    "instance_norm": "instancenorm instance_normalise",
    None: "norm normalize forward backward grad main softmax l2_norm weight_norm batch_size layer",
}


@pytest.mark.parametrize("meant", NEAR)
def test_the_names_that_people_use(meant):
    names = NEAR[meant].split()
    assert {name: meant_by(name) for name in names} == dict.fromkeys(names, meant)


MISNAMED = ADAPTER + "def rms_norm_grad(): ...\ndef layernorm(): ...\n"


@pytest.mark.parametrize(
    "target",
    [
        lambda: "misnamed.py",
        lambda: "misnamed.py:mine",
        lambda: "misnamed.py:rms_norm",
        lambda: "misnamed:mine",
        lambda: import_target("misnamed.py"),
        lambda: SimpleNamespace(**vars(import_target("misnamed.py"))),
    ],
)
def test_every_near_name_gets_a_hint(folder, target):
    (folder / "misnamed.py").write_text(MISNAMED, encoding="utf-8")
    adapter = load_target(target())
    assert adapter.note == ""
    assert adapter.hints == [
        "`layernorm` is not a known name, so it is not tested: did you mean `layer_norm`?",
        "`rms_norm_grad` is not a known name, so it is not tested: "
        "did you mean `rms_norm_backward`?",
    ]


def test_a_hint_says_when_autodiff_stands_in(folder):
    (folder / "kernel.py").write_text(MISNAMED, encoding="utf-8")
    hints = load_target("kernel.py", arrays="torch").hints
    assert ["autodiff takes its place" in hint for hint in hints] == [False, True]


def test_a_backward_that_was_left_out_gets_a_hint_and_another_operator_none(folder):
    more = "def rms_norm_backward(): ...\ndef layer_norm(): ...\nadapter = mine\n"
    (folder / "kernel.py").write_text(ADAPTER + more, encoding="utf-8")
    assert load_target("kernel.py").hints == [
        "`rms_norm_backward` is not among the target's functions, so it is not tested."
    ]


@pytest.mark.parametrize(
    ("source", "ignored"),
    [
        ("def rms_norm_kernel(): ...\ndef rms_norm_bwd_kernel(): ...", []),
        ("def rms_norm_fwd(): ...\ndef _layernorm(): ...\ndef test_layer_norm(): ...", []),
        ("class LayerNorm: ...\nlayernorm = 3", []),
        ("from other_library import layernorm", []),
        ("from own_library import rms_norm, rms_norm_bwd", ["rms_norm_bwd"]),
        ("import functools\nrms_norm_vjp = functools.partial(print)", ["rms_norm_vjp"]),
    ],
)
def test_helpers_and_others_functions_get_no_hint(folder, source, ignored):
    (folder / "other_library.py").write_text("def layernorm(): ...")
    (folder / "own_library.py").write_text(KERNEL + "def rms_norm_bwd(): ...", encoding="utf-8")
    (folder / "kernel.py").write_text(KERNEL + source, encoding="utf-8")
    assert load_target("kernel.py").ignored == ignored


def test_a_misnamed_function_in_a_list_is_refused_with_the_name_meant():
    def rms_norm_grad(dy, x, weight, *, eps): ...

    with pytest.raises(SetupError, match="Did you mean `rms_norm_backward`"):
        load_target([rms_norm_grad])
