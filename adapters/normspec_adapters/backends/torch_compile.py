"""PyTorch: `torch.nn.functional` under `torch.compile`."""

import sys
from dataclasses import replace

import torch
from torch._inductor.cpp_builder import get_cpp_compiler

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.backends import pytorch
from normspec_adapters.errors import SetupError


def _compile(operator: Function) -> Function:
    # With a full graph, whatever cannot be compiled raises rather than running eagerly.
    compiled: Function = torch.compile(operator, dynamic=True, fullgraph=True)
    return compiled


def adapter(name: str, arrays: str) -> Adapter:
    try:
        get_cpp_compiler()
    except RuntimeError:
        raise SetupError(f"{name} needs a C++ compiler: install one, or name it in CXX.") from None
    # Each dtype, rank and layout is a compilation of its own.
    torch._dynamo.config.recompile_limit = sys.maxsize
    torch._dynamo.config.accumulated_recompile_limit = sys.maxsize
    torch._inductor.config.compile_threads = 1
    return replace(
        pytorch.adapter(name, arrays),
        functions=pytorch.functions(_compile),
        compiles=True,
        note="torch.nn.functional under torch.compile(dynamic=True)",
    )
