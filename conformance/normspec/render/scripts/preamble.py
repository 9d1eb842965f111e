"""The fixed text of a stand-alone script."""

from typing import NamedTuple


class Glue(NamedTuple):
    """Source text for one array library."""

    imports: str
    put: str = "host"
    get: str = "np.asarray(array)"
    view: str = "np.ndarray(shape, flat.dtype, flat, offset * step, [s * step for s in strides])"
    vjp: str = ""
    setup: str = ""


GLUE = {
    "numpy": Glue(""),
    "torch": Glue(
        "import torch",
        "torch.from_numpy(host.view(f'i{host.itemsize}'))"
        ".view(getattr(torch, host.dtype.name)).to(DEVICE or 'cpu')",
        "(array.double() if array.is_floating_point() else array).numpy(force=True)",
        "flat.as_strided(shape, strides, offset)",
        "with torch.inference_mode(False), torch.enable_grad():\n"
        "        leaves = [each.detach().requires_grad_() for each in primals]\n"
        "        y = function(*leaves)\n"
        "        assert y.requires_grad, 'there is no gradient: y does not require grad'\n"
        "        return y, torch.autograd.grad(y, leaves, dy.to(y.dtype), allow_unused=True)",
    ),
    "jax": Glue(
        "import jax",
        "jax.device_put(host, device)",
        vjp="y, pull_back = jax.vjp(function, *primals)\n"
        "    return y, pull_back(dy.astype(y.dtype))",
        setup="platform, _, number = (DEVICE or 'cpu').partition(':')\n"
        "device = jax.devices(platform)[int(number or 0)]\n"
        "jax.config.update('jax_default_device', device)",
    ),
    "cupy": Glue(
        "import cupy",
        "cupy.asarray(host)",
        "cupy.asnumpy(array)",
        "cupy.ndarray(shape, flat.dtype, flat.data + offset * step, [s * step for s in strides])",
    ),
    "mlx": Glue(
        "import mlx.core as mx",
        "mx.array(host, dtype=mx.float64) if host.dtype == 'float64' else mx.array(host)",
        "np.array(array.astype(mx.float64))",
        "mx.as_strided(flat, shape, strides, offset)",
        "ys = []\n"
        "    cast = lambda *each: ys.append(function(*each)) or ys[0].astype(dy.dtype)\n"
        "    pulled_back = mx.vjp(cast, primals, [dy])[1]\n"
        "    return ys[0], pulled_back",
    ),
    "array_api_strict": Glue(
        "import array_api_strict as xp", "xp.asarray(host)", "np.from_dlpack(array)"
    ),
}

HELPERS = '''
def put(host):
    return {put}


def get(array):
    return np.array({get}, dtype="float64")


def given(name, values, dtype, shape, layout=None, again=False):
    """An input, which is watched for writes. `layout` is (strides, offset, size of the buffer).

    With `again`, it is the array of the last call, with these values written into it.
    """
    if isinstance(values, str):
        values = np.frombuffer(zlib.decompress(base64.b64decode(values)), dtype)
    host = np.array(values, dtype="float64").astype(dtype).reshape(shape)
    if layout:
        strides, offset, size = layout
        buffer = np.full(size, nan).astype(dtype)
        buffer[offset + np.tensordot(strides, np.indices(shape), 1)] = host
        host = buffer
    flat, step = put(host), host.itemsize
    if again:
        given_before[name][0][...] = flat
    else:
        given_before[name] = flat, {view} if layout else flat
    flat, array = given_before[name]
    watched[name] = flat, get(flat)
    return array


def check(name, array, dtype, shape, want, bound):
    """An infinite bound asks only for a finite value, and a NaN bound for nothing."""
    assert array is not None, f"{{name}} is None"
    actual = str(array.dtype).rpartition(".")[2]
    assert actual == dtype, f"{{name}} has dtype {{actual}}, not {{dtype}}"
    assert tuple(array.shape) == shape, f"{{name}} has shape {{tuple(array.shape)}}, not {{shape}}"
    got, want, bound = get(array), unpack(want, shape), unpack(bound, shape)
    print(name, "got:", got, "want:", want, sep="\\n")
    with np.errstate(invalid="ignore"):
        close = np.isfinite(got) & (np.abs(got - want) <= bound)
    bad = ~(close | np.isnan(bound) | (np.isnan(want) & np.isnan(got)))
    for at in map(tuple, np.argwhere(bad)):
        raise AssertionError(f"{{name}}: got {{got[at]}}, want {{want[at]}} +- {{bound[at]:.2g}}")


def unpack(values, shape):
    if isinstance(values, str):
        values = np.frombuffer(zlib.decompress(base64.b64decode(values)))
    return np.reshape(values, shape)


def check_earlier(before):
    for array, values in zip(returned, before):
        assert np.array_equal(get(array), values, equal_nan=True), "an earlier output changed"


def check_inputs(*writable):
    for name, (array, before) in watched.items():
        same = np.array_equal(get(array), before, equal_nan=True)
        assert same or name in writable, f"{{name}}, or the memory around it, was written to"
    watched.clear()
'''
