"""The zoo's honest kernels compute what the reference does, and all have its signatures."""

import inspect

import ml_dtypes
import numpy as np
import pytest

import normspec_reference as reference
import zoo

SHAPE = (3, 6, 5, 7)
CALLS = [
    ("layer_norm", (7, 6), {"axes": (-1, 1)}),
    ("rms_norm", (7,), {"axes": (3,)}),
    ("batch_norm", (5,), {"channel_axis": 2, "training": True, "momentum": 0.25}),
    ("batch_norm", (6,), {"channel_axis": 1, "training": False, "momentum": 0.25}),
    ("group_norm", (6,), {"channel_axis": 1, "num_groups": 2}),
    ("instance_norm", (7,), {"channel_axis": -1}),
]


def draw(parameter_shape, dtype, masked):
    rng = np.random.default_rng(0)
    mask = rng.random(SHAPE) < (0.8 if masked else 1)
    arrays = {"x": np.where(mask, rng.normal(1, 2, SHAPE), np.nan)}
    arrays["dy"] = rng.normal(size=SHAPE) * mask
    for name in ("weight", "bias", "running_mean", "running_var"):
        arrays[name] = rng.uniform(0.5, 2, parameter_shape)
    return {name: a.astype(dtype) for name, a in arrays.items()} | {
        "mask": mask if masked else None
    }


def call(function, arguments):
    result = function(**{name: arguments[name] for name in inspect.signature(function).parameters})
    return list(result) if isinstance(result, tuple) else [result]


def expected_of(name, arguments, conventions):
    """The reference's float64 results under a kernel's conventions."""
    wide = {
        key: a.astype(np.float64) if isinstance(a, np.ndarray) and key != "mask" else a
        for key, a in arguments.items()
    }
    if conventions.get("weight") == "one-plus":
        wide["weight"] += 1
    if name == "batch_norm" and conventions.get("momentum") == "old":
        wide["momentum"] = 1 - wide["momentum"]
    results = call(getattr(reference, name), wide)
    if name == "batch_norm" and wide["training"] and conventions.get("running_var") == "biased":
        others = tuple(axis for axis in range(len(SHAPE)) if axis != wide["channel_axis"])
        momentum, variance = wide["momentum"], np.nanvar(wide["x"], axis=others)
        results[2] = (1 - momentum) * wide["running_var"] + momentum * variance
    return results


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("kernel", zoo.HONEST.values(), ids=zoo.HONEST)
def test_honest_kernel_agrees_with_the_reference(kernel, dtype):
    for operator, parameter_shape, options in CALLS:
        for name in (operator, f"{operator}_backward"):
            for masked in (False, True):
                arguments = draw(parameter_shape, dtype, masked) | options | {"eps": 0.125}
                expected = expected_of(name, arguments, kernel.conventions)
                got = call(kernel.functions[name], arguments)
                if name == "batch_norm" and "running_update" in kernel.conventions:
                    got += arguments["running_mean"], arguments["running_var"]
                if masked and "masked_output" in kernel.conventions:
                    got[0][~arguments["mask"]] = 0
                for result, truth in zip(got, expected, strict=True):
                    assert (result.dtype, result.shape) == (dtype, truth.shape), name
                    slack = 8 * float(ml_dtypes.finfo(dtype).eps) * np.abs(truth).max()
                    assert np.abs(result.astype(np.float64) - truth).max() <= slack, name


def test_signatures_are_the_reference_s_less_optional_features():
    for kernel in (zoo.FAULTY | zoo.HONEST | zoo.MISS_A_SHOULD).values():
        for name, function in kernel.functions.items():
            ours = inspect.signature(function).parameters
            full = inspect.signature(getattr(reference, name)).parameters
            assert set(full) - set(ours) <= {"axes", "channel_axis", "mask"}, kernel.name
            assert [(p.name, p.kind, p.default) for p in ours.values()] == [
                (p.name, p.kind, p.default) for p in full.values() if p.name in ours
            ], kernel.name
