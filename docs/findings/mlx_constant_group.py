"""MLX does not return exactly the bias for a constant group.

The mean is a rounded sum times a rounded 1/n, which need not give back the value, and 1/√ε
magnifies the difference.
"""

import mlx.core as mx

got = mx.fast.layer_norm(mx.full(3, 1.1), None, None, 1e-5).tolist()
print(f"got {got}, wanted zeros")
assert all(got)
