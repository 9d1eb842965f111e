"""ggml_group_norm accepts a negative ε.

ggml_norm and ggml_rms_norm assert that it is not negative. Here the output is silently too large.
"""

import ggml
import numpy as np
from ggml.utils import from_numpy, to_numpy

context = ggml.ggml_init(ggml.ggml_init_params(mem_size=2**24, mem_buffer=None))
x = from_numpy(np.float32([-1, 1]), context)
y, graph = ggml.ggml_group_norm(context, x, 1, -0.75), ggml.ggml_new_graph(context)
ggml.ggml_build_forward_expand(graph, y)
ggml.ggml_graph_compute_with_ctx(context, graph, 1)
print(f"got {to_numpy(y)}, wanted an error")
assert to_numpy(y)[1] == 2
