"""`mx.fast.layer_norm` narrows a float32 bias when there is no weight.

Beside a weight, a float32 bias makes y float32. Alone, it is rounded to x's 16 bits, and so are y
and the bias's gradient.
"""

import mlx.core as mx

x, bias = mx.array([-1, 1], mx.float16), mx.full(2, 4096.5)
wanted = mx.fast.layer_norm(x, mx.ones_like(x), bias, 1e-5)
got = mx.fast.layer_norm(x, None, bias, 1e-5)
print(f"got {got}, wanted {wanted}")
assert (got.dtype, wanted.dtype) == (mx.float16, mx.float32)
assert got.tolist() == [4096, 4096]

x, dy = mx.stack([x, x]), mx.array([[1, 1], [2**-12] * 2], mx.float16)
_, (got,) = mx.vjp(lambda bias: mx.fast.layer_norm(x, None, bias, 1e-5), [bias], [dy])
print(f"got dbias = {got}, wanted {1 + 2**-12}")
assert (got.dtype, got.tolist()) == (mx.float32, [1, 1])
