"""MLX loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import mlx.core as mx

got = mx.fast.layer_norm(mx.array([-2e19, 2e19]), None, None, 1e-5).tolist()
print(f"got {got}, wanted [-1, 1]")
assert not abs(got[1] - 1) < 0.5
