"""Densities with no assumed form: histograms and kernels."""

from fivefold.base.catalog import Learner

LEARNERS = (
    Learner(
        estimator="HistogramDensity",
        module="fivefold.learners.density.histogram",
        name="histogram",
        summary="the share of rows in each bin, over its volume",
        tasks=(),
    ),
    Learner(
        estimator="KernelDensity",
        module="fivefold.learners.density.kernel_density",
        name="kde",
        summary="a smooth density, from a small bump on every row",
        tasks=(),
    ),
)

STEPS = {
    "bins": "fivefold.learners.density.predictors:Bins",
    "kernel_sum": "fivefold.learners.density.predictors:KernelSum",
}
