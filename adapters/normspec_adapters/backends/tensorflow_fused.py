"""TensorFlow: the FusedBatchNormV3 operator, which saved models and converters use."""

from typing import Any

import tensorflow as tf

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.translation import position
from normspec_adapters.errors import Unsupported

# By rank and channel axis.
_FORMATS = {(4, 1): "NCHW", (4, 3): "NHWC", (5, 1): "NCDHW", (5, 4): "NDHWC"}


def batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    var: Any,
    *,
    channel_axis: int,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    layout = _FORMATS.get((x.ndim, position(x, channel_axis)))
    if layout is None:
        raise Unsupported(f"x must be one of {', '.join(_FORMATS.values())}")
    if any(each is None or each.dtype != tf.float32 for each in (weight, bias)):
        raise Unsupported("there is always a weight and a bias, in float32")
    # A factor of 1 asks for the batch's own statistics, and then no others may be given.
    factor = 1.0 if mean is None else momentum
    old = (None, None) if training and factor == 1 else (mean, var)
    y, *new = tf.compat.v1.nn.fused_batch_norm(
        x, weight, bias, *old, eps, layout, training, exponential_avg_factor=factor
    )
    return (y, *new) if training and mean is not None else (y, mean, var)


def adapter(name: str, arrays: str) -> Adapter:
    def default(x: Any) -> Any:
        return tf.compat.v1.nn.fused_batch_norm(x[..., None], [1.0], [0.0])[0]

    return Adapter(
        name=name,
        functions=[batch_norm],
        arrays=arrays,
        dtypes=["float16", "bfloat16", "float32"],
        defaults={"batch_norm": default},
        note="tf.compat.v1.nn.fused_batch_norm",
    )
