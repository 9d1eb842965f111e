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
    raw: str = ""
    """As `get`, if that changes bits."""
    copy: str = "array"
    dtype: str = 'str(array.dtype).rpartition(".")[2]'


GLUE = {
    "numpy": Glue(""),
    "torch": Glue(
        "import torch",
        "torch.from_numpy(host.view(f'i{host.itemsize}')).flatten().view(host.shape)"
        ".view(getattr(torch, host.dtype.name)).to(DEVICE or 'cpu')",
        "(array.double() if array.is_floating_point() else array).numpy(force=True)",
        "flat.as_strided(shape, strides, offset)",
        "with torch.inference_mode(False), torch.enable_grad():\n"
        "        leaves = [each.detach().requires_grad_() for each in primals]\n"
        "        ends = function(*leaves)\n"
        "        assert ends[0].requires_grad, 'there is no gradient: y does not require grad'\n"
        "        pairs = [(e, d.to(e.dtype)) for e, d in zip(ends, upstream) if e.requires_grad]\n"
        "        roots, upstream = zip(*pairs)\n"
        "        return ends[0], torch.autograd.grad(roots, leaves, upstream, allow_unused=True)",
        raw="array.detach().view(getattr(torch, f'int{8 * array.element_size()}')).cpu().numpy()",
        copy="array.clone()",
    ),
    "jax": Glue(
        "import jax",
        "jax.device_put(host, device)",
        vjp="ends, pull_back = jax.vjp(function, *primals)\n"
        "    return ends[0], pull_back([d.astype(e.dtype) for e, d in zip(ends, upstream)])",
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
        "ends = []\n"
        "    def cast(*each):\n"
        "        ends[:] = function(*each)\n"
        "        return [e.astype(d.dtype) for e, d in zip(ends, upstream)]\n"
        "    pulled_back = mx.vjp(cast, primals, upstream)[1]\n"
        "    return ends[0], pulled_back",
        copy="mx.array(array)",
    ),
    "tensorflow": Glue(
        "import tensorflow as tf",
        "tf.constant(host)",
        vjp="with tf.GradientTape() as tape:\n"
        "        tape.watch(list(primals))\n"
        "        ends = list(function(*primals))\n"
        "    seeds = [tf.cast(d, e.dtype) for e, d in zip(ends, upstream)]\n"
        "    return ends[0], tape.gradient(ends, list(primals), seeds)",
        setup="tf.config.set_visible_devices([], 'GPU')",
        dtype="array.dtype.name",
    ),
    "tinygrad": Glue(
        "import tinygrad",
        "tinygrad.Tensor(host.tobytes(), 'CPU', host.dtype.name).reshape(host.shape)",
        "array.realize().numpy()",
        vjp="ends = function(*primals)\n"
        "    parts = [e.gradient(*primals, gradient=d.cast(e.dtype))\n"
        "             for e, d in zip(ends, upstream)]\n"
        "    gradients = [sum(rest, first) for first, *rest in zip(*parts)]\n"
        "    return ends[0].realize(*gradients), gradients",
        setup="tinygrad.helpers.DEV.value = 'CPU'",
        copy="array.clone()",
        dtype="'bfloat16' if array.dtype == tinygrad.dtypes.bfloat16 "
        "else np.dtype(array.dtype.fmt).name",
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


def bits(array):
    host = np.array({raw})
    return host.view(f"u{{host.itemsize}}")


def given(name, values, dtype, shape, layout=None, guard=0, again=False):
    """An input, which is watched for writes.

    `layout` is (strides, offset, size of the buffer), and `guard` the bits in the rest of that.
    With `again`, it is the array of the last call, with these values written into it.
    """
    if isinstance(values, str):
        values = np.frombuffer(zlib.decompress(base64.b64decode(values)), dtype)
    host, inside = np.array(values, dtype).reshape(shape), ...
    if layout:
        strides, offset, size = layout
        buffer = np.full(size, guard, f"u{{host.itemsize}}").view(dtype)
        inside = offset + np.tensordot(strides, np.indices(shape), 1)
        buffer[inside] = host
        host = buffer
    flat, step = put(host), host.itemsize
    if again and name in given_before:
        given_before[name][0][...] = flat
    else:
        given_before[name] = flat, {view} if layout else flat
    flat, array = given_before[name]
    watched[name] = flat, bits(flat), inside
    return array


def by_name(result, *names):
    """What a kernel returned, where a plain tuple has these names."""
    if hasattr(result, "keys"):
        return dict(result)
    named = result._asdict() if hasattr(result, "_asdict") else {{}}
    several = isinstance(result, tuple | list) and (named or len(names) > 1)
    return dict(zip(names, result if several else [result])) | named


def dtype_of(array):
    return {dtype}


def output(name, dtype=None, shape=None):
    """The values of one of `outputs`. With no dtype any float will do, and with no shape any."""
    array = outputs.get(name)
    assert array is not None, f"{{name}} is None"
    assert hasattr(array, "dtype"), f"{{name}} is a {{type(array).__name__}}, not an array"
    actual = dtype_of(array)
    fits = actual == dtype if dtype else "float" in actual
    assert fits, f"{{name}} has dtype {{actual}}, not {{dtype or 'a float dtype'}}"
    assert shape in (None, tuple(array.shape)), f"{{name}} has shape {{array.shape}}, not {{shape}}"
    return get(array)


def check(name, got, want, bound):
    """An infinite bound asks only for a finite value, and a NaN bound for nothing."""
    want, bound = unpack(want), unpack(bound)
    assert got.size == want.size, f"{{name}} has {{got.size}} values, not {{want.size}}"
    want, bound = want.reshape(got.shape), bound.reshape(got.shape)
    print(name, "got:", got, "want:", want, sep="\\n")
    with np.errstate(invalid="ignore"):
        close = np.isfinite(got) & (np.abs(got - want) <= bound)
    bad = ~(close | np.isnan(bound) | (np.isnan(want) & np.isnan(got)))
    for at in map(tuple, np.argwhere(bad)):
        raise AssertionError(f"{{name}}: got {{got[at]}}, want {{want[at]}} +- {{bound[at]:.2g}}")


def unpack(values):
    if isinstance(values, str):
        return np.frombuffer(zlib.decompress(base64.b64decode(values)))
    return np.array(values, "float64")


def check_earlier(before):
    for array, values in zip(returned, before):
        assert np.array_equal(get(array), values, equal_nan=True), "an earlier output changed"


def check_inputs(*writable):
    for name, (array, before, inside) in watched.items():
        changed = np.array(bits(array) != before)
        assert name in writable or not changed[inside].any(), f"{{name}} was written to"
        changed[inside] = False
        assert not changed.any(), f"the memory around {{name}} was written to"
    watched.clear()
'''

BUFFER = '''
def poisoned(pattern, dtype, shape):
    return np.full(shape, pattern, f"u{np.dtype(dtype).itemsize}").view(dtype)


def check_buffer(out, poison, mask):
    """In 8 bits the poison is also a value that a kernel may give."""
    unwritten = (bits(out) == poison) & (True if mask is None else get(mask) != 0)
    assert bits(out).itemsize == 1 or not unwritten.any(), "some of out was not written"
    y = outputs.get("y")
    same = not hasattr(y, "dtype") or np.array_equal(bits(y), bits(out))
    assert same, "the y that is returned is not what out holds"
    outputs["y"] = out
'''

SHARES = '''
def shares(name, rows, equal):
    """For each element of each group, which value of a y_scale or an amax is its own.

    Blocks are `equal` or have a power of two for length, if their number allows both.
    """
    size, (count, width) = output(name).size, rows
    if size == 1 or not count * width:
        return np.zeros(rows, int)
    blocks, rest = divmod(size, count)
    assert blocks and not rest, f"{name} has {size} values for {count} groups"
    least = -(-width // blocks)
    lengths = [least] * (least * blocks == width) + [1 << (least - 1).bit_length()]
    lengths = [each for each in lengths if -(-width // each) == blocks]
    assert lengths, f"{name} has {blocks} values for each group of {width}"
    return blocks * np.arange(count)[:, None] + np.arange(width) // lengths[0 if equal else -1]


def check_largest(name, rows, low, high, equal):
    """Each value lies from the largest `low` to the largest `high` of its elements."""
    got, owners = output(name).ravel(), shares(name, rows, equal).ravel()
    least, most = np.zeros(got.size), np.zeros(got.size)
    np.maximum.at(least, owners, unpack(low).ravel())
    np.maximum.at(most, owners, unpack(high).ravel())
    if name == "y_scale":  # Where everything may be 0, any scale will do.
        most = most + np.where(least == 0, inf, 0)
    check_between(name, got, least, most)


def check_quantised(y, low, high, dtype, equal):
    """y is something from `low` to `high` over its scale, saturated and rounded."""
    scale = output("y_scale").ravel()[shares("y_scale", y.shape, equal)]
    top = {"float8_e4m3fn": 448, "float8_e5m2": 57344, "int8": 127}[dtype]

    def stored(a, bottom, free):
        a = unpack(a).reshape(y.shape)
        rounded = np.clip(a / scale, bottom, top)
        rounded = np.rint(rounded) if dtype == "int8" else rounded.astype(dtype).astype(float)
        return np.where((scale == 0) & ~np.isnan(a), free, rounded)

    bottom = -top - (dtype == "int8")
    check_between("y", y, stored(low, bottom, bottom), stored(high, -top, top))


def check_between(name, got, least, most):
    print(name, "got:", got, "want from:", least, "to:", most, sep="\\n")
    bad = ~(np.isfinite(got) & (least <= got) & (got <= most) | np.isnan(least) | np.isnan(most))
    for at in map(tuple, np.argwhere(bad)):
        raise AssertionError(f"{name}: got {got[at]}, want from {least[at]} to {most[at]}")


def with_either_blocks(checks):
    with np.errstate(all="ignore"):
        try:
            return checks(equal=False)
        except AssertionError:
            pass
        checks(equal=True)
'''
