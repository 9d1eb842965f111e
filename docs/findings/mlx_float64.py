"""MLX computes float64 in float32.

`mx.fast.layer_norm` and `rms_norm` narrow x and widen their result. GroupNorm and InstanceNorm are
built on the first.
"""

import mlx.core as mx

x = mx.array([1, 1 + 1e-9], mx.float64)
y = mx.fast.layer_norm(x, None, None, 1e-30, stream=mx.cpu)
got = y.tolist()
print(f"got {got}, wanted [-1, 1]")
assert y.dtype == mx.float64
assert got == [0, 0]
