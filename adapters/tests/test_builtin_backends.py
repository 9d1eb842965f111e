"""Each adapter translates its arguments rightly: on ordinary data it agrees with the reference."""

from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest

import normspec
import normspec_reference
from normspec_adapters import SetupError, Unsupported
from normspec_adapters.arrays import load_library
from normspec_adapters.backends import BUILTINS
from normspec_adapters.operators import OPS, SIGNATURES
from normspec_adapters.targets import load_target

CHANNELS_LAST = {"flax", "flax-stable", "keras", "mlx", "tensorflow"}
# Each fused target, with the clauses that are about its features.
FUSED = {
    "onnxruntime-saved": ["statistics", "heads"],
    "onnxruntime-skip": ["residual", "sum", "statistics"],
    "transformers-mamba2": ["gate", "gradient", "heads"],
    "transformers-qwen3-next": ["gate", "gradient"],
}
# Targets with few operators or few ranks, or that `dev` does not install, and what each has.
SURVEYED = {
    **{f"transformers-{model}": ["rms_norm"] for model in ("llama", "gemma", "t5")},
    **{name: ["rms_norm"] for name in ("timm", "timm-rms2d", "diffusers")},
    **{name: ["layer_norm"] for name in ("transformers-cohere", "timm-layer2d", "diffusers-fp32")},
    "openvino": OPS,
    "tinygrad": OPS,
    "tensorflow": ["layer_norm", "batch_norm"],
    "tensorflow-fused": ["batch_norm"],
    "ggml": ["layer_norm", "rms_norm", "group_norm"],
}
KERNELS = ["liger", "fla", "flash-attn", "pallas"]
TARGETS = [
    name
    for name in BUILTINS
    if "cuda" not in name
    and name not in ("cupy", "torch-compile", "torch-native", *FUSED, *SURVEYED, *KERNELS)
    and name != "onnxruntime-unnamed"  # which takes the process down
]
LACKING = {("jax", "rms_norm"), ("jax", "group_norm"), ("equinox", "instance_norm")}
SHAPE = (3, 4, 4)

load = cache(load_target)


def arguments(target, function, dtype="float32", **changes):
    adapter, rng = load(target), np.random.default_rng(0)
    values = {name: rng.normal(size=SHAPE).astype(dtype) for name in ("x", "dy")}
    for name in ("weight", "bias", "running_mean", "running_var"):
        has = adapter.running if name.startswith("running") else adapter.parameters
        values[name] = rng.uniform(1, 2, 4).astype(dtype) if has else None
    values |= {"axes": (-1,), "num_groups": 2, "eps": 0.25, "momentum": 0.25, "training": True}
    values |= {"channel_axis": -1 if target in CHANNELS_LAST else 1, "mask": None} | changes
    public = SIGNATURES[function]
    return [values[name] for name in public.arrays], {k: values[k] for k in public.keywords}


def call(target, function, arrays, keywords):
    adapter = load(target)
    library, kernel = adapter.library, adapter.kernels[function]

    def put(value):
        return library.put(value.copy()) if isinstance(value, np.ndarray) else value

    with library.scope(arrays[0].dtype.name):
        given = [put(each) for each in arrays]
        named = {k: put(keywords[k]) for k in kernel.keywords & keywords.keys()}
        named |= {"bias": given[2], "wanted": ("x", "weight", "bias")} if kernel.derived else {}
        result = kernel.function(*given, **named)
        if isinstance(result, dict):
            result = tuple(map(result.get, SIGNATURES[function].outputs))
        if function == "batch_norm" and adapter.declared.running_update == "in-place":
            result = (result, *given[3:])
        outputs = result[:3] if isinstance(result, tuple) else (result,)
        assert all(each is None or library.owns(each) for each in outputs)
        return [None if each is None else library.get(each) for each in outputs]


def assert_agrees(target, function, **changes):
    arrays, keywords = arguments(target, function, **changes)
    got = call(target, function, arrays, keywords)
    declared = load(target).declared
    if function == "batch_norm" and declared.momentum == "old":
        keywords["momentum"] = 1 - keywords["momentum"]
    want = getattr(normspec_reference, function)(*arrays, **keywords)
    want = list(want) if isinstance(want, tuple) else [want]
    if function == "batch_norm" and declared.running_var == "biased" and keywords["training"]:
        n, kept = arrays[0].size // 4, (1 - keywords["momentum"]) * arrays[4]
        want[2] = kept + (want[2] - kept) * (n - 1) / n
    for one, other in zip(got, want, strict=True):
        if other is None:
            assert one is None
        else:
            np.testing.assert_allclose(one, other, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("target", "op"), [(t, op) for t in TARGETS for op in OPS if (t, op) not in LACKING]
)
def test_forward(target, op):
    assert_agrees(target, op)


@pytest.mark.parametrize("target", KERNELS)
def test_kernel_libraries_run_interpreted(target):
    if not all(map(find_spec, BUILTINS[target].needs)):
        pytest.skip(f"the extra {target} is not installed")
    assert load(target).library.device == "interpreted"
    assert_agrees(target, "layer_norm")


@pytest.mark.parametrize("target", ["torch", "flax", "equinox", "keras", "mlx"])
def test_gradients_come_from_autodiff(target):
    assert_agrees(target, "batch_norm_backward")


@pytest.mark.parametrize("target", ["torch", "flax", "equinox", "keras", "mlx", "onnxruntime"])
def test_inference(target):
    assert_agrees(target, "batch_norm", training=False)


@pytest.mark.parametrize("target", ["flax", "keras"])
def test_parameters_follow_the_listed_axes(target):
    weight = np.arange(12, dtype="float32").reshape(4, 3)
    assert_agrees(target, "layer_norm", axes=(-1, 0), weight=weight, bias=None)


def test_onnxruntime_takes_bfloat16():
    arrays, keywords = arguments("onnxruntime", "layer_norm", dtype="bfloat16")
    (y,) = call("onnxruntime", "layer_norm", arrays, keywords)
    want = normspec_reference.layer_norm(*arrays, **keywords)
    assert y.dtype == "bfloat16"
    np.testing.assert_allclose(y.astype(float), want.astype(float), atol=2**-5)


@pytest.mark.parametrize(
    ("target", "dtype"), [*((name, "float32") for name in FUSED), ("onnxruntime-skip", "bfloat16")]
)
def test_fused_features_are_translated(target, dtype):
    clauses = [f"fused.{name}" for name in FUSED[target]]
    report = normspec.check(load(target), clauses=clauses, dtypes=[dtype], profile="quick")
    assert {result.clause for result in report.results if result.status == "pass"} == {*clauses}
    assert not any(result.failed for result in report.results)


@pytest.mark.parametrize("target", SURVEYED)
def test_surveyed_targets_agree_with_the_reference(target):
    if not all(map(find_spec, BUILTINS[target].needs)):
        pytest.skip(f"needs the extra {BUILTINS[target].extra}")
    try:
        adapter = load(target)
        load_library(adapter.arrays)
    except SetupError as error:
        pytest.skip(str(error))
    assert adapter.ops == {*SURVEYED[target]}
    x = np.random.default_rng(0).normal(size=(3, 4, 4, 4)).astype("float32")
    for op in SURVEYED[target]:
        changes = {"x": x, "axes": adapter.limits.axes or (-1,)}
        changes |= {"bias": None} if target == "transformers-cohere" else {}
        arrays, keywords = arguments(target, op, **changes)
        y, *_ = call(target, op, arrays, keywords)
        arrays[1] += adapter.declared.weight == "one-plus"
        want = getattr(normspec_reference, op)(*arrays, **keywords)
        np.testing.assert_allclose(y, want[0] if op == "batch_norm" else want, atol=1e-4)


@pytest.mark.parametrize("op", ["layer_norm", "batch_norm", "group_norm"])
def test_native_backwards_take_their_own_statistics(op):
    adapter, backward = load("torch-native"), f"{op}_backward"
    put, kernels = adapter.library.put, adapter.kernels
    arrays, keywords = arguments("torch-native", op)
    inputs = [*map(put, arrays)]
    saved = kernels[op].function(*inputs, **{k: keywords[k] for k in kernels[op].keywords})
    arrays, keywords = arguments("torch-native", backward)
    given = keywords | saved | {"bias": inputs[2]}
    named = {k: given[k] for k in kernels[backward].keywords}
    got = kernels[backward].function(*map(put, arrays), **named)
    want = getattr(normspec_reference, backward)(*arrays, **keywords)
    for one, other in zip(got, want, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_native_instance_norm_keeps_running_statistics():
    options = {"ops": ["instance_norm"], "dtypes": ["float64"], "profile": "quick"}
    report = normspec.check(load("torch-native"), clauses=["fused.running"], **options)
    assert [r.status for r in report.results if r.area == "fused"] == ["pass"]


@pytest.mark.parametrize(
    ("target", "op", "changes"),
    [
        ("torch", "layer_norm", {"axes": (1,)}),
        ("torch", "layer_norm", {"axes": (5,)}),
        ("jax", "instance_norm", {"channel_axis": 3}),
        ("flax", "group_norm", {"channel_axis": 1}),
        ("flax", "batch_norm", {"dtype": "float16"}),
        ("keras", "batch_norm", {"mask": np.broadcast_to(np.arange(4) > 0, SHAPE)}),
        ("equinox", "group_norm", {"bias": None}),
        ("mlx", "batch_norm", {"channel_axis": 1}),
        ("onnxruntime", "instance_norm", {"dtype": "float64"}),
        ("onnxruntime", "rms_norm", {"weight": None}),
        ("transformers-mamba2", "rms_norm", {"weight": None}),
    ],
)
def test_what_a_framework_lacks_is_declined(target, op, changes):
    with pytest.raises(Unsupported):
        call(target, op, *arguments(target, op, **changes))


@pytest.mark.parametrize("target", ["keras", "reference-jax"])
def test_compiling_does_not_hide_a_check_of_eps(target):
    with pytest.raises(ValueError, match="eps"):
        call(target, "group_norm", *arguments(target, "group_norm", eps=-1.0))


@pytest.mark.parametrize(
    ("target", "usual", "others"),
    [
        ("torch", 1e-5, {"rms_norm": 2**-23}),
        ("jax", 1e-5, {}),
        ("flax", 1e-6, {"batch_norm": 1e-5}),
        ("equinox", 1e-5, {}),
        ("keras", 1e-3, {"rms_norm": 1e-6}),
        ("onnxruntime", 1e-5, {}),
        ("mlx", 1e-5, {}),
    ],
)
def test_probes_show_the_documented_default_eps(target, usual, others):
    adapter, size = load(target), 2.0**-12
    assert set(adapter.defaults) == set(adapter.kernels) & set(OPS)
    for op, probe in adapter.defaults.items():
        y = adapter.library.get(probe(adapter.library.put(np.float32([[[-size, size]]]))))
        assert (size / y[0, 0, 1]) ** 2 - size**2 == pytest.approx(others.get(op, usual), rel=1e-3)
