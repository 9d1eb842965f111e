"""For each kind of generated fault, the kinds of cause that are true of it. Model-labelled.

They follow from the kernel's code. Conditions, which depend on a kernel's path, are not listed.
`TRUE` causes name the fault; `VAGUE` ones are true, and say only what follows from it.
"""

from zoo.generated.kinds import KINDS

# Wrong statistics leave each group off by a factor and a constant. Either may be within bounds,
# and in dx a wrong mean alone is a wrong sum over the group.
_FACTOR = "group-factor either-factor"
_STATISTICS = f"{_FACTOR} group-constant either-constant group-affine either-affine gradient-sums"
_VARIANCE = f"{_FACTOR} group-affine"
# Reading past the gaps of a strided array finds NaN, or other elements.
_MISREAD = "not-finite some-elements some-groups some-channels"

_LABELS = {
    "zeros": ("zeros", "same-factor"),
    "tail unwritten": ("some-elements", "some-channels"),
    "last rows unwritten": ("some-groups some-channels", ""),
    # In a backward, the sums behind dx, dweight and dbias lose their tails too.
    "tail left out of sums": (
        "miscounted-statistics",
        f"{_STATISTICS} miscounted-gradient miscounted-terms zeros",
    ),
    "last rows left out of dweight": ("miscounted-terms", "one-output zeros"),
    "unbiased variance": ("unbiased-variance", f"{_VARIANCE} same-factor"),
    "uncentred variance": ("uncentred-variance", f"{_VARIANCE} large-mean"),
    "RMSNorm centres": ("subtracts-mean", _STATISTICS),
    "bias before weight": ("bias-before-weight", "channel-constant either-constant"),
    "ε fixed": ("eps-fixed", _VARIANCE),
    "ε outside the root": ("eps-outside-sqrt", _VARIANCE),
    "one term of the statistics": ("miscounted-statistics", _STATISTICS),
    "one term of the sums of dx": ("miscounted-gradient", "gradient-sums mean-term variance-term"),
    "one term of dweight": ("miscounted-terms", "one-output"),
    "one term of dbias": ("miscounted-terms", "one-output"),
    "x strides ignored": ("", f"{_MISREAD} copy"),
    "weight strides ignored": ("channel-factor", f"{_MISREAD} either-factor"),
    "bias strides ignored": ("channel-constant", f"{_MISREAD} either-constant"),
    "dy strides ignored": ("", _MISREAD),
    # The statistics are then those of other elements.
    "mask strides ignored": ("", f"{_STATISTICS} some-elements some-groups some-channels"),
    "variance cancels": ("cancellation", f"{_VARIANCE} large-mean not-finite"),
    "squares overflow float16": (
        "overflow",
        f"{_VARIANCE} small-values narrow-statistics zeros same-factor not-finite",
    ),
    "16-bit sums": (
        "narrow-statistics narrow-sums",
        f"{_STATISTICS} large-mean overflow small-values not-finite zeros one-output "
        "mean-term variance-term",
    ),
    "float64 in float32": (
        "float32-inside",
        f"{_STATISTICS} large-mean overflow small-values not-finite zeros",
    ),
    "dx lacks the mean's term": ("gradient-terms mean-term", "gradient-sums"),
    "dx lacks the variance's term": ("gradient-terms variance-term", "gradient-sums"),
    "momentum reversed": ("momentum-reversed", ""),
    "running variance biased": ("running-bias", "one-output"),
    "padding counted": ("padding-counted", _STATISTICS),
    "raises": ("no-result", ""),
    "writes to an input": ("writes-inputs", ""),
    "stale weight": ("", "unrepeatable"),
    "output buffer reused": ("reused-output", ""),
}

TRUE = {kind.name: set(_LABELS[kind.name][0].split()) for kind in KINDS}
VAGUE = {kind.name: set(_LABELS[kind.name][1].split()) for kind in KINDS}
