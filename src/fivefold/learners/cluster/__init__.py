"""Clustering around centres: means, medians, modes, and prototypes for mixed columns."""

from fivefold.base.catalog import Learner

_STARTS_ARE_DRAWN = dict.fromkeys(
    ("check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"),
    "the starts are drawn from the rows, so repeating one changes the draws",
)

LEARNERS = (
    Learner(
        estimator="KMeans",
        module="fivefold.learners.cluster.k_means",
        name="k-means",
        summary="clusters around their means",
        tasks=(),
        inputs=("sparse",),
        exemptions=_STARTS_ARE_DRAWN,
    ),
    Learner(
        estimator="KMedians",
        module="fivefold.learners.cluster.k_medians",
        name="k-medians",
        summary="clusters around their medians, which outliers hardly move",
        tasks=(),
        exemptions=_STARTS_ARE_DRAWN,
    ),
    Learner(
        estimator="KModes",
        module="fivefold.learners.cluster.k_prototypes",
        name="k-modes",
        summary="clusters of categories, around their commonest values",
        tasks=(),
        inputs=("missing", "categories"),
        exemptions=_STARTS_ARE_DRAWN | {"check_clustering": "its numbers never repeat, so as categories all differ"},
    ),
    Learner(
        estimator="KPrototypes",
        module="fivefold.learners.cluster.k_prototypes",
        name="k-prototypes",
        summary="clusters of numbers and categories together",
        tasks=(),
        inputs=("missing", "categories"),
        exemptions=_STARTS_ARE_DRAWN,
    ),
)

STEPS = {"centres": "fivefold.learners.cluster.predictor:Centres"}
