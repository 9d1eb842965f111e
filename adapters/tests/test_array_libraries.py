import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import torch

from normspec_adapters import NotApplicable, SetupError
from normspec_adapters.arrays import load_library
from normspec_adapters.layouts import LAYOUTS, UNIT_STRIDES, place
from normspec_adapters.operators import DTYPES

SHAPE = (2, 3, 5)
STRIDES = {
    "contiguous": (15, 5, 1),
    "inset": (15, 5, 1),
    "offset": (15, 5, 1),
    "transposed": (1, 2, 6),
    "channels-last": (15, 1, 3),
    "swapped": (5, 10, 1),
    "stepped": (30, 10, 2),
    "padded": (24, 8, 1),
    "narrowed": (45, 5, 1),
    "sliced": (30, 5, 1),
    "reversed": (15, 5, -1),
    "broadcast": (0, 5, 1),
    "expanded": (0, 0, 0),
} | dict.fromkeys(UNIT_STRIDES, (15, 5, 1))


@pytest.mark.parametrize(
    "name", ["numpy", "torch", "jax", "mlx", "array-api-strict", "tensorflow", "tinygrad"]
)
@pytest.mark.parametrize("dtype", [*DTYPES, "bool"])
@pytest.mark.parametrize("values", [[[0, 1 + 2**-40, -3]], [[]]])
def test_arrays_keep_their_dtype_and_bits(name, dtype, values):
    pytest.importorskip(name.replace("-", "_"))
    try:
        library, host = load_library(name), np.array(values, dtype)
    except SetupError as error:  # tinygrad has no compiler
        pytest.skip(str(error))
    with library.scope(dtype):
        if name == "array-api-strict" and dtype.endswith("16"):
            with pytest.raises(NotApplicable, match=dtype):
                library.put(host)
            return
        array = library.put(host)
        assert library.owns(array)
        assert library.owns(host) == (name == "numpy")
        assert library.dtype_name(array) == dtype
        np.testing.assert_array_equal(library.get(array), host, strict=True)


@pytest.mark.parametrize("name", ["numpy", "torch", "mlx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_real_views(name, layout):
    library, (strides, offset, size) = load_library(name), place(SHAPE, layout)
    flat = library.put(np.arange(size, dtype="float32"))
    if (name, layout) == ("torch", "reversed"):
        with pytest.raises(NotApplicable, match="negative strides"):
            library.strided(flat, SHAPE, strides, offset)
        return
    view = library.get(library.strided(flat, SHAPE, strides, offset))
    assert tuple(stride // 4 for stride in view.strides) == STRIDES[layout]
    assert view[0, 0, 0] == offset
    assert np.shares_memory(view, library.get(flat))


@pytest.mark.parametrize("name", ["numpy", "torch", "mlx"])
@pytest.mark.parametrize(("layout", "stride"), UNIT_STRIDES.items())
def test_an_axis_of_size_one_has_any_stride_at_no_cost(name, layout, stride):
    library, (strides, offset, size) = load_library(name), place((1, 2), layout)
    assert (strides, size) == ((stride, 1), place((1, 2), "contiguous").size)
    view = library.strided(library.put(np.arange(size, dtype="float32")), (1, 2), strides, offset)
    assert library.get(view).tolist() == [[offset, offset + 1]]


@pytest.mark.parametrize("shape", [(1,), (4,), (3, 1), (2, 3, 4, 5)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_stays_inside_its_buffer_and_only_broadcasts_overlap(shape, layout):
    strides, offset, size = place(shape, layout)
    addresses = offset + np.tensordot(strides, np.indices(shape), 1)
    assert 0 < addresses.min() <= addresses.max() < size - 1
    assert len(np.unique(addresses)) == addresses.size or layout in ("broadcast", "expanded")


@pytest.mark.parametrize("name", ["jax", "array_api_strict"])
def test_a_library_without_strides_says_so(name):
    library = load_library(name)
    with pytest.raises(NotApplicable, match="no strides"):
        library.strided(library.put(np.zeros(4, "float32")), (2,), (2,), 0)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ("troch", "Did you mean `torch`"),
        ("numpy:cuda", "Choose from: cpu"),
        ("torch:abacus", "cannot use the device 'abacus'"),
        ("jax:cpu:9", "needs that device"),
        ("mlx:cuda", "Choose from: cpu, gpu"),
    ],
)
def test_an_unknown_library_or_device_is_one_line(arrays, message):
    with pytest.raises(SetupError, match=rf"\A.*{message}.*\Z"):
        load_library(arrays)


@pytest.mark.skipif(
    torch.cuda.is_available() or jax.default_backend() != "cpu", reason="there is a GPU"
)
@pytest.mark.parametrize("arrays", ["torch:cuda", "jax:cuda"])
def test_a_missing_gpu_is_one_line(arrays):
    with pytest.raises(SetupError, match=rf"\A{arrays} needs .*\Z"):
        load_library(arrays)


@pytest.fixture
def unimported_cupy_glue():
    glue = "normspec_adapters.arrays.cupy_arrays"
    sys.modules.pop(glue, None)
    yield
    sys.modules.pop(glue, None)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool"])
def test_an_empty_tensor_has_pytorchs_own_strides(dtype):
    tensor = load_library("torch").put(np.zeros((0, 2, 3), dtype))
    assert (tensor.stride(), tensor.dtype) == ((6, 3, 1), getattr(torch, dtype))


@pytest.mark.usefixtures("unimported_cupy_glue")
def test_cupy_without_a_driver_is_one_line(monkeypatch):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=no_driver))
    cupy = SimpleNamespace(__spec__=ModuleSpec("cupy", None), __version__="0", cuda=cuda)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(SetupError, match=r"\Acupy needs an NVIDIA GPU.*\Z"):
        load_library("cupy")


@pytest.mark.usefixtures("unimported_cupy_glue")
def test_cupy_without_its_libraries_is_one_line(monkeypatch, tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('Failed to import CuPy.\\nlibcudart')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    with pytest.raises(SetupError, match=r"\Acupy needs an NVIDIA GPU.*\Z"):
        load_library("cupy")
