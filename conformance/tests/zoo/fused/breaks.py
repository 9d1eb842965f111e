"""For each clause about fused kernels, a kernel that breaks it."""

from zoo.call import INSTANCE, LAYER, RMS
from zoo.fused.faults import KINDS
from zoo.fused.norm import Fused
from zoo.fused.offer import EIGHT_BITS, Offer
from zoo.generated.paths import takes
from zoo.honest import Careful
from zoo.kernel import DTYPES, EXTRAS, FAULTY_FUSED, FULL, HALF, MISS_A_SHOULD, Kernel, enter


def fault(clause, name, function, *words, dtypes=DTYPES, **options):
    """Enter the kind of fault of that name, in one function and on all its calls."""
    kind, offer = KINDS[name], Offer(*words, lacks=EXTRAS, **options)
    mended = offer.functions(Fused, [function.removesuffix("_backward"), function])
    faulty = offer.functions(
        lambda c: (kind.norm if takes(kind.needs, c) else Fused)(c), [function]
    )
    FAULTY_FUSED[name] = Kernel(
        name, kind.norm.__doc__, mended | faulty, offer.conventions, clause, dtypes, mended=mended
    )


RMS_BACKWARD, LAYER_BACKWARD = f"{RMS}_backward", f"{LAYER}_backward"
RUNNING = "running_mean running_var training momentum"
HEADS, ORDER = {"parameter_shape": "broadcast"}, {"rounding": "before-weight"}

fault("fused.residual", "residual-dropped", RMS, "residual=None")
fault("fused.sum", "sum-stale", RMS, "residual", "sum")
fault("fused.dsum", "dsum-through-norm", RMS_BACKWARD, "residual dsum=None", "sum")
fault("fused.statistics", "rstd-holds-deviation", LAYER, "", "mean rstd")
fault("fused.saved", "saved-mean-ignored", LAYER_BACKWARD, "", "mean rstd", "mean=None rstd=None")
fault("fused.modulate", "scale-without-one", LAYER, "scale=None shift=None")
fault("fused.activate", "other-gelu", RMS, "activation=None", dtypes=FULL)
fault("fused.gate", "gate-by-sigmoid", RMS, "gate=None")
fault("fused.gradient", "dgate-lacks-second-term", RMS_BACKWARD, "gate=None")
fault("fused.dtype", "out-dtype-ignored", RMS, "out_dtype=None", out_dtypes=DTYPES)
fault("fused.quantise", "no-saturation", RMS, "out_dtype y_scale", out_dtypes=EIGHT_BITS)
fault("fused.scale", "scale-rounded-down", RMS, "out_dtype", out_dtypes=EIGHT_BITS)
fault("fused.amax", "amax-after-scaling", RMS, "out_dtype y_scale", "amax", out_dtypes=EIGHT_BITS)
fault("fused.buffer", "out-read", RMS, "out=None")
fault("fused.strides", "residual-strides-ignored", RMS, "residual=None", "sum")
fault("fused.bias", "rms-bias-before-weight", RMS, "bias=None")
fault("fused.heads", "heads-overrun", RMS, conventions=HEADS)
fault("fused.running", "running-var-gains-eps", INSTANCE, RUNNING)
fault("fused.rounding", "rounds-only-once", RMS, conventions=ORDER, dtypes=HALF)


class CarefulFused(Fused, Careful):
    pass


class NarrowStatistics(CarefulFused):
    """rstd is returned in x's dtype."""

    def statistic(self, a):
        return super().statistic(a).astype(self.dtype)


RSTD = Offer(returns="rstd")
enter(
    MISS_A_SHOULD,
    NarrowStatistics,
    RSTD.functions(NarrowStatistics, [RMS]),
    clause="fused.wide-statistics",
    dtypes=HALF,
    mended=RSTD.functions(CarefulFused, [RMS]),
)
