"""LayerNorm as a Triton kernel: `normspec run docs/examples/triton_kernel.py`."""

import torch
import triton
import triton.language as tl

import normspec


@triton.jit
def kernel(y, x, weight, bias, width, eps, BLOCK: tl.constexpr):
    # One program a row. The offset is 64-bit, because x may have more than 2³¹ elements.
    offset = tl.program_id(0).to(tl.int64) * width
    x += offset
    y += offset

    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        at = start + tl.arange(0, BLOCK)
        total += tl.load(x + at, at < width, 0).to(tl.float32)
    mean = tl.sum(total) / width

    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        at = start + tl.arange(0, BLOCK)
        deviation = tl.where(at < width, tl.load(x + at, at < width, 0).to(tl.float32) - mean, 0)
        squares += deviation * deviation
    scale = 1 / tl.sqrt(tl.sum(squares) / width + eps)

    for start in range(0, width, BLOCK):
        at = start + tl.arange(0, BLOCK)
        h = (tl.load(x + at, at < width).to(tl.float32) - mean) * scale
        w = tl.load(weight + at, at < width).to(tl.float32)
        b = tl.load(bias + at, at < width).to(tl.float32)
        tl.store(y + at, h * w + b, at < width)


def layer_norm(x, weight, bias, *, eps):
    if weight is None or bias is None:
        raise normspec.Unsupported("the kernel needs a weight and a bias")
    x, weight, bias = x.contiguous(), weight.contiguous(), bias.contiguous()
    y, width = torch.empty_like(x), x.shape[-1]
    if x.numel():
        kernel[(x.numel() // width,)](y, x, weight, bias, width, eps, BLOCK=1024)
    return y


adapter = normspec.Adapter(
    name="triton",
    functions=[layer_norm],
    arrays="torch:cuda",
    versions={"triton": triton.__version__},
    dtypes=["float16", "bfloat16", "float32"],
)
