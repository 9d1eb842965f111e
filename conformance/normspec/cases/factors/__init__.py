"""Every way in which calls differ, in the order in which blame takes them away."""

from normspec.cases.factors import arguments, data, layouts, sizes, stages, structure

FACTORS = (
    arguments.STEPS,
    *layouts.OF_STAGES,
    *stages.FACTORS,
    *data.FACTORS,
    *layouts.FACTORS,
    *data.OF_SCALE,
    *arguments.FACTORS,
    *structure.FACTORS,
    *sizes.SHRINKING,
    arguments.PARAMETER_VALUES,
    *structure.LAST_RESORTS,
    arguments.DIFFERENTIATED,
)
