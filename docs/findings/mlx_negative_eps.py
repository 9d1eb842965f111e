"""`mx.fast.layer_norm` and `rms_norm` accept a negative ε.

No error is raised, and the output is silently too large. The layers of `mlx.nn` do refuse it.
"""

import mlx.core as mx

x = mx.array([-1.0, 1.0])
got = [mx.fast.layer_norm(x, None, None, -0.75).tolist(), mx.fast.rms_norm(x, None, -0.75).tolist()]
print(f"got {got}, wanted errors")
assert all(y[1] > 1.9 for y in got)
