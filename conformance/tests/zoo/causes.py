"""For each faulty kernel, the kinds of cause that are true of it. Model-labelled.

A cause is true if it is the fault, or a condition or symptom that follows from the fault's code.
A kernel that is not listed has no true cause among those that normspec knows.
"""

_KERNELS = {
    "cancellation large-mean": """cancels cancels-below-zero cancels-when-channels-last
        cancels-at-rank-two cancels-when-vectorised cancels-in-float64 cancels-under-mask
        cancels-for-one-example cancels-in-backward cancels-in-running-var""",
    "cancellation large-mean narrow-statistics overflow small-values": "cancels-in-half-moments",
    "large-mean one-value constant-group": "folded-in-half",
    "large-mean inference narrow-statistics": "inference-folded-in-half",
    "narrow-statistics overflow small-values": """squares-in-float16 backward-squares-in-float16
        paired-squares-in-float16""",
    "overflow": """variance-overflows sum-overflows deviation-overflows weight-before-normalising
        variance-in-float32-range backward-products-overflow""",
    "narrow-statistics overflow small-values constant-group": "rstd-overflows half-rstd",
    "narrow-statistics overflow large-mean mixed-dtype": "half-batch-statistics-in-running",
    "narrow-statistics large-mean": "half-mean half-mean-saved-for-backward",
    "narrow-statistics": "narrows-stored-statistics",
    "narrow-parameters": "narrows-parameters",
    "narrow-statistics large-mean overflow small-values": "half-sums",
    "rough-root": "rough-rsqrt nearly-good-rsqrt",
    "truncation": "truncates rms-truncates rounds-towards-zero backward-truncates",
    "float32-inside": "float64-in-float32 float64-backward-in-float32",
    "float32-inside rough-root": "float32-root-in-float64",
    "bias-before-weight": "bias-before-weight",
    "weight-sign": "weight-loses-sign",
    "odd-weight": "bias-folded-through-weight recovers-input-from-output recovers-input-with-guard",
    "bias-ignored none-argument": "bias-needs-weight",
    "weight-ignored none-argument": "weight-needs-bias",
    "none-argument": "insists-on-weight infers-without-running-statistics",
    "convention": """undeclared-one-plus undeclared-promotion undeclared-one-value-raises
        undeclared-unspecified-padding undeclared-in-place-running undeclared-old-momentum
        undeclared-biased-running-var bias-in-padding inference-ignores-mask empty-group-gives-nan
        padding-gets-gradient""",
    "output-dtype": "dweight-in-input-dtype returns-float32 returns-float32-statistics",
    "wrong-axes rank": "normalises-axis-one normalises-each-slice",
    "wrong-axes several-axes": "last-axis-only",
    "wrong-axes inner-axes": "first-axis-onwards reshapes-without-transposing",
    "wrong-axes channel-axis": "statistics-ignore-channel-axis guesses-channel-axis",
    "wrong-axes batch-of-one": "batch-of-one-is-one-group",
    "wrong-axes": "pools-over-batch",
    "axes-order": "sorts-axes dweight-in-sorted-order",
    "negative-axis": "negative-channel-axis-means-last",
    "interleaved-groups": "interleaved-groups interleaved-when-channels-last",
    "groups-as-size": "num-groups-as-group-size",
    "rank": "returns-matrix",
    "batch-of-one": "squeezes-batch-of-one",
    "wrong-mode batch-of-one": "batch-of-one-falls-back-to-running",
    "wrong-mode rank inference": "inference-ignored-at-rank-five",
    "wrong-mode inference": "inference-updates inference-dweight-from-batch",
    "wrong-mode": "trains-on-updated-statistics",
    "one-value": "group-of-one-raises width-one-passes-through one-value-spoils-running-var",
    "one-value constant-group": "differentiates-through-std",
    "empty-batch": "empty-batch-spoils-running empty-batch-raises empty-batch-leaves-dweight-unset",
    "unrepeatable": "occasional-race",
    "unrepeatable earlier-call": "stale-cached-weight hidden-step-counter",
    "unrepeatable earlier-call eps-fixed": "stale-compiled-eps",
    "non-finite": "max-swallows-nan nan-crosses-groups",
    "eps-outside-sqrt": """eps-outside-root eps-outside-root-in-bfloat16
        eps-outside-root-in-inference""",
    "eps-fixed": "fixed-eps default-eps-in-backward",
    "eps-twice": "eps-added-twice",
    "eps-as-floor": "eps-as-floor",
    "eps-on-sum": "eps-added-to-sum",
    "eps-minimum": "eps-has-minimum",
    "eps-narrowed": "eps-in-float16 eps-in-bfloat16",
    "unbiased-variance": "unbiased-variance unbiased-at-rank-three backward-divides-by-n-minus-one",
    "subtracts-mean": "rms-subtracts-mean",
    "divides-by-deviation": "rms-divides-by-std",
    "sum-of-squares": "sum-of-squares",
    "uncentred-variance": "uncentred-variance",
    "gradient-terms": "mean-is-constant rms-backward-subtracts-mean inference-backward-as-training",
    "gradient-weight-last": "weight-applied-after-sums",
    "padding-counted": "counts-padding",
    "padding-in-variance": "padding-in-variance",
    "mask": "mask-as-length count-shared-by-channels padding-in-dbias backward-counts-padding",
    "non-finite-padding": "multiplies-by-mask padding-poisons-dweight",
    "empty-group": "masked-channel-decays",
    "running-count": "correction-counts-padding correction-counts-examples",
    "eps-in-running": "eps-in-running-var",
    "edge-momentum": "zero-momentum-means-default",
    "x-layout": """contiguous-only channels-last-memory-misread inner-stride-ignored one-row-stride
        storage-offset-ignored strides-lose-sign""",
    "parameter-layout": """weight-strides-ignored bias-strides-ignored running-strides-ignored
        backward-weight-strides-ignored""",
    "mask-layout": "mask-strides-ignored broadcast-mask-misread",
    "dy-layout": "dy-strides-ignored broadcast-dy-misread",
    "writes-inputs": "centres-in-place dx-overwrites-dy",
    "writes-surroundings": "zeroes-past-the-end",
    "reused-output": "reuses-output-buffer reuses-dweight-buffer",
    "width-multiple": """tail-skipped tail-skipped-in-mean odd-element-unwritten count-rounded-up
        block-padding-in-variance merge-assumes-full-blocks wide-row-loses-last-block
        tail-skipped-in-backward""",
    "width-specific": "tuned-width-loses-block",
    "width-specific width-multiple": "model-width-loses-block",
    "width-threshold": """one-block-only merge-forgets-block-means count-wraps
        backward-sums-one-block""",
    "count-multiple": "channel-tail-loses-bias dweight-loses-last-rows odd-row-reuses-statistics",
    "count-multiple width-multiple": "uneven-shards-weigh-equally",
    "count-specific": "third-channel-skipped",
    "count-threshold": """rows-past-grid-unwritten channels-past-grid-unwritten row-index-wraps
        dx-past-grid-unwritten instance-index-wraps many-examples-raise""",
    "count-threshold width-threshold": "shards-normalise-alone",
    "gradient-terms none-argument": "wide-backward-needs-weight",
    "cancellation large-mean none-argument": "cancels-without-parameters",
    "cancellation large-mean channel-axis": "cancels-for-many-channels-last",
    "eps-fixed none-argument": "bare-inference-fixes-eps",
    "eps-fixed width-threshold": "wide-backward-fixes-eps",
    "count-multiple width-threshold": "large-dweight-loses-last-rows",
    "rank width-multiple": "volume-loses-tail",
    "channel-axis count-multiple": "channels-last-tail-loses-bias",
    "x-layout rank": "head-kernel-ignores-strides one-row-stride",
    "parameter-layout width-threshold": "vector-kernel-ignores-weight-strides",
    "dy-layout width-threshold": "wide-backward-ignores-dy-strides",
    "width-threshold width-multiple": "wide-row-loses-last-block",
    "equal-axes": "weight-on-first-matching-axis guesses-channel-axis",
    "count-threshold channel-factor": "weight-per-group",
    "count-threshold one-output": "dweight-of-last-example",
    "rank x-layout": "channels-last-memory-misread",
    "width-threshold some-elements": "clips-outliers",
    "mask-layout group-affine": "broadcast-mask-misread",
    "batch-of-one width-threshold": "split-row-forgets-block-means",
}

# Wrong statistics leave each group off by a factor and a constant, of which one may be within
# bounds. Where a group lies in one channel, the parameters would do the same.
_VARIANCE = "group-factor either-factor group-affine"
_STATISTICS = f"{_VARIANCE} group-constant either-constant either-affine gradient-sums"
_SUMS_OF_DX = "gradient-sums mean-term variance-term"

_PATTERNS = {
    _VARIANCE: """cancels cancels-below-zero cancels-when-channels-last cancels-at-rank-two
        cancels-when-vectorised cancels-in-float64 cancels-under-mask cancels-for-one-example
        cancels-in-backward cancels-in-half-moments cancels-without-parameters
        cancels-for-many-channels-last squares-in-float16 backward-squares-in-float16
        paired-squares-in-float16 half-rstd rough-rsqrt nearly-good-rsqrt float32-root-in-float64
        eps-outside-root eps-outside-root-in-bfloat16 eps-outside-root-in-inference fixed-eps
        default-eps-in-backward eps-added-twice eps-as-floor eps-added-to-sum eps-has-minimum
        eps-in-float16 eps-in-bfloat16 bare-inference-fixes-eps wide-backward-fixes-eps
        unbiased-variance unbiased-at-rank-three rms-divides-by-std sum-of-squares
        uncentred-variance padding-in-variance block-padding-in-variance merge-forgets-block-means
        split-row-forgets-block-means half-lane-sums""",
    _STATISTICS: """half-sums half-mean half-mean-saved-for-backward narrows-stored-statistics
        rms-subtracts-mean counts-padding mask-as-length count-shared-by-channels count-rounded-up
        count-wraps merge-assumes-full-blocks uneven-shards-weigh-equally shards-normalise-alone
        odd-row-reuses-statistics row-index-wraps instance-index-wraps pools-over-batch
        trains-on-updated-statistics inference-ignored-at-rank-five batch-of-one-is-one-group
        infers-without-running-statistics batch-of-one-falls-back-to-running""",
    f"miscounted-statistics {_STATISTICS}": """tail-skipped tail-skipped-in-mean one-block-only
        model-width-loses-block tuned-width-loses-block third-channel-skipped
        wide-row-loses-last-block volume-loses-tail""",
    _SUMS_OF_DX: """mean-is-constant backward-counts-padding half-sums-in-backward
        rms-backward-subtracts-mean inference-backward-as-training wide-backward-needs-weight""",
    f"miscounted-gradient {_SUMS_OF_DX}": "tail-skipped-in-backward backward-sums-one-block",
    "miscounted-terms": """dweight-loses-last-rows large-dweight-loses-last-rows
        dweight-of-last-example""",
    "narrow-sums": "half-sums half-sums-in-backward half-sums-in-dweight",
    "one-output": """dbias-includes-weight dweight-of-last-example padding-in-dbias
        padding-poisons-dweight half-sums-in-dweight dweight-in-sorted-order
        inference-dweight-from-batch one-value-spoils-running-var cancels-in-running-var
        eps-in-running-var correction-counts-padding correction-counts-examples""",
    "channel-factor either-factor": """weight-per-group weight-loses-sign weight-strides-ignored
        recovers-input-with-guard""",
    "channel-constant either-constant": """bias-before-weight bias-strides-ignored
        channel-tail-loses-bias channels-last-tail-loses-bias""",
    "not-finite": """rstd-overflows half-rstd one-value-spoils-running-var multiplies-by-mask
        differentiates-through-std padding-poisons-dweight cancels-below-zero
        recovers-input-from-output bias-folded-through-weight float64-in-float32""",
    "some-elements": "odd-element-unwritten",
    "some-groups": """odd-row-reuses-statistics rows-past-grid-unwritten dx-past-grid-unwritten
        row-index-wraps instance-index-wraps""",
    "some-channels": """channels-past-grid-unwritten channel-tail-loses-bias
        channels-last-tail-loses-bias instance-index-wraps""",
}

TRUE_CAUSES = {}
for kinds, names in (*_KERNELS.items(), *_PATTERNS.items()):
    for name in names.split():
        TRUE_CAUSES.setdefault(name, set()).update(kinds.split())
