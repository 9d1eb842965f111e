"""The error of MLX on a CPU grows in step with the group.

It adds values one after another, so the mean of many equal values drifts away from them.
"""

import mlx.core as mx

got = mx.fast.layer_norm(mx.full(4096, 100.1), None, None, 1e-5)[0].item()
print(f"got {got}, wanted 0")
assert abs(got) > 0.1
