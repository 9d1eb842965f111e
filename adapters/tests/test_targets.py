import os
import sys

import pytest

from normspec_adapters import SetupError
from normspec_adapters.backends import BUILTINS
from normspec_adapters.targets import installed_targets, load_target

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
        ("def RMSNorm(x): ...", "`RMSNorm` is not a known name: did you mean `rms_norm`"),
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
    assert target not in installed_targets()
    with pytest.raises(SetupError, match=rf"^{missing} is not installed.*\[{builtin.extra}\].*\Z"):
        load_target(target)
