"""ggml loses values beyond about 2e19.

The squares overflow float32, although x and y fit it easily.
"""

import ggml
import numpy as np
from ggml.utils import from_numpy, to_numpy

context = ggml.ggml_init(ggml.ggml_init_params(mem_size=2**24, mem_buffer=None))


def compute(operator, x, *options):
    y, graph = operator(context, from_numpy(x, context), *options), ggml.ggml_new_graph(context)
    ggml.ggml_build_forward_expand(graph, y)
    ggml.ggml_graph_compute_with_ctx(context, graph, 1)
    return to_numpy(y)


x = np.float32([-1e20, 1e20])
got = [
    compute(ggml.ggml_norm, x, 1e-5).tolist(),
    compute(ggml.ggml_rms_norm, x, 1e-5).tolist(),
    compute(ggml.ggml_group_norm, x, 1, 1e-5).tolist(),
]
print(f"got {got}, wanted [-1, 1] from each")
assert not np.any(got)
