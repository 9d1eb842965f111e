"""ggml_norm does not give zeros for a constant row.

The mean is rounded, and what is left of x after it is divided by little more than √ε.
"""

import ggml
import numpy as np
from ggml.utils import from_numpy, to_numpy

context = ggml.ggml_init(ggml.ggml_init_params(mem_size=2**24, mem_buffer=None))
x = from_numpy(np.full(6, 0.7437707, "float32"), context)
y, graph = ggml.ggml_norm(context, x, 1e-5), ggml.ggml_new_graph(context)
ggml.ggml_build_forward_expand(graph, y)
ggml.ggml_graph_compute_with_ctx(context, graph, 1)
print(f"got {to_numpy(y)}, wanted zeros")
assert to_numpy(y).all()
