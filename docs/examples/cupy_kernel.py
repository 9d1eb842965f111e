"""RMSNorm as a CuPy RawKernel: `normspec run docs/examples/cupy_kernel.py`."""

import cupy as cp

import normspec

THREADS = 256

# One block a row. Offsets are 64-bit, because x may have more than 2³¹ elements.
SOURCE = r"""
extern "C" __global__ void rms_norm(
    float *y, const float *x, const float *weight, long long width, float eps
) {
    __shared__ float partial[THREADS];
    x += blockIdx.x * width;
    y += blockIdx.x * width;

    float squares = 0;
    for (long long i = threadIdx.x; i < width; i += THREADS) squares += x[i] * x[i];
    partial[threadIdx.x] = squares;
    __syncthreads();
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }

    float scale = rsqrtf(partial[0] / width + eps);
    for (long long i = threadIdx.x; i < width; i += THREADS) y[i] = x[i] * scale * weight[i];
}
"""
kernel = cp.RawKernel(SOURCE, "rms_norm", options=(f"-DTHREADS={THREADS}",))


def rms_norm(x, weight, *, eps):
    if weight is None:
        raise normspec.Unsupported("the kernel needs a weight")
    x, weight = cp.ascontiguousarray(x), cp.ascontiguousarray(weight)
    y, width = cp.empty_like(x), x.shape[-1]
    if x.size:
        kernel((x.size // width,), (THREADS,), (y, x, weight, cp.int64(width), cp.float32(eps)))
    return y


adapter = normspec.Adapter(
    name="cupy-rawkernel", functions=[rms_norm], arrays="cupy", dtypes=["float32"]
)
