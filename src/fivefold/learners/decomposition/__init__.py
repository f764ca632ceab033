"""Fewer columns that keep most of what the table says."""

from fivefold.base.catalog import Learner

LEARNERS = (
    Learner(
        estimator="PCA",
        module="fivefold.learners.decomposition.pca",
        name="pca",
        summary="the directions in which the rows vary most",
        tasks=(),
        inputs=("sparse",),
    ),
)

STEPS = {"projection": "fivefold.learners.decomposition.predictor:Projection"}
