"""Small calls that between them reach every operator, kind of axis and kind of group."""

from dataclasses import dataclass, fields, replace

import numpy as np

import normspec_reference

TRAINING = {"training": True, "momentum": 0.3}
INFERENCE = {"training": False, "momentum": 0.3}

# name: operator, shape of x, shape of the parameters, options
FORMS = {
    "layer": ("layer_norm", (3, 5), (5,), {"axes": (-1,)}),
    "layer-rank-1": ("layer_norm", (5,), (5,), {"axes": (0,)}),
    "layer-unsorted": ("layer_norm", (2, 2, 3, 2), (2, 2, 3), {"axes": (-1, 0, 2)}),
    "layer-one-value": ("layer_norm", (3, 1), (1,), {"axes": (1,)}),
    "layer-empty": ("layer_norm", (0, 3), (3,), {"axes": (1,)}),
    "rms": ("rms_norm", (2, 2, 3), (2, 3), {"axes": (1, 2)}),
    "rms-inner": ("rms_norm", (2, 3, 3), (3,), {"axes": (1,)}),
    "rms-one-value": ("rms_norm", (3, 1), (1,), {"axes": (1,)}),
    "batch": ("batch_norm", (3, 3, 2), (3,), {"channel_axis": 1, **TRAINING}),
    "batch-first": ("batch_norm", (3, 4), (3,), {"channel_axis": 0, **TRAINING}),
    "batch-one-value": ("batch_norm", (1, 3), (3,), {"channel_axis": -1, **TRAINING}),
    "batch-empty": ("batch_norm", (0, 3), (3,), {"channel_axis": 1, **TRAINING}),
    "batch-inference": ("batch_norm", (2, 3, 3), (3,), {"channel_axis": -1, **INFERENCE}),
    "group": ("group_norm", (2, 6, 2), (6,), {"num_groups": 2}),
    "group-last": ("group_norm", (2, 2, 6), (6,), {"num_groups": 3, "channel_axis": -1}),
    "group-rank-2": ("group_norm", (1, 6), (6,), {"num_groups": 2}),
    "group-empty": ("group_norm", (0, 4, 2), (4,), {"num_groups": 2}),
    "instance": ("instance_norm", (2, 2, 4), (2,), {}),
    "instance-inner": ("instance_norm", (2, 2, 3, 2), (3,), {"channel_axis": 2}),
}
MAIN_FORMS = ["layer-unsorted", "rms", "batch", "batch-inference", "group", "instance"]


@dataclass(frozen=True)
class Call:
    op: str
    options: dict
    x: object
    dy: object
    weight: object
    bias: object = None
    running_mean: object = None
    running_var: object = None
    mask: object = None

    @property
    def arrays(self):
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if hasattr(value, "shape")}

    @property
    def running(self):
        return [self.running_mean, self.running_var] if self.op == "batch_norm" else []

    def converted(self, convert):
        return replace(self, **{name: convert(array) for name, array in self.arrays.items()})

    def forward(self):
        """A list of y and any running statistics."""
        bias = [] if self.op == "rms_norm" else [self.bias]
        function = getattr(normspec_reference, self.op)
        result = function(self.x, self.weight, *bias, *self.running, mask=self.mask, **self.options)
        return list(result) if self.running else [result]

    def backward(self):
        """A list of dx, dweight and any dbias."""
        options = {name: value for name, value in self.options.items() if name != "momentum"}
        function = getattr(normspec_reference, f"{self.op}_backward")
        return list(
            function(self.dy, self.x, self.weight, *self.running, mask=self.mask, **options)
        )


def make_call(form, dtype=np.float64, *, masked=False, parameter_dtype=None):
    """A seeded call on NumPy arrays. Under a mask, x and dy hold NaN and infinity."""
    op, shape, parameter_shape, options = FORMS[form]
    rng = np.random.default_rng(0)
    x, dy = rng.normal(1, 1, shape), rng.normal(size=shape)
    mask = None
    if masked:
        mask = rng.random(shape) < 0.7
        for array in (x, dy):
            array[~mask] = rng.choice([np.nan, np.inf, -np.inf], (~mask).sum())

    def parameter(low):
        return rng.uniform(low, 2, parameter_shape).astype(parameter_dtype or dtype)

    return Call(
        op,
        {"eps": 0.1, **options},  # large enough that its place in the formula matters
        x.astype(dtype),
        dy.astype(dtype),
        weight=parameter(-2),
        bias=None if op == "rms_norm" else parameter(-2),
        running_mean=parameter(-2) if op == "batch_norm" else None,
        running_var=parameter(0.5) if op == "batch_norm" else None,
        mask=mask,
    )


def assert_close(got, wanted, like):
    """`got` is `wanted` in the shape and dtype of `like`.

    The calls are small and their terms are under 16, so the arithmetic may cost a few roundings of
    such a term; after that a 16-bit result may be rounded once, to nearest.
    """
    assert (got.shape, got.dtype) == (like.shape, like.dtype)
    roundoff = 2.0**-53 if got.dtype == np.float64 else 2.0**-24
    last_rounding = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(got.dtype.name, 0)
    np.testing.assert_allclose(
        got.astype(np.float64),
        wanted.astype(np.float64),
        rtol=last_rounding,
        atol=4 * 16 * roundoff,
        equal_nan=False,
    )
