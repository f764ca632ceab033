"""Finding the rows that are unlike the rest."""

from fivefold.base.catalog import Learner

_WEIGHT_CHECKS = ("check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data")

LEARNERS = (
    Learner(
        estimator="IsolationForest",
        module="fivefold.learners.anomaly.isolation_forest",
        name="isolation-forest",
        summary="odd rows, which random cuts soon set apart",
        tasks=(),
        inputs=("missing", "categories", "sparse"),
        exemptions=dict.fromkeys(_WEIGHT_CHECKS, "each tree samples the rows, so the two agree only in distribution"),
    ),
    Learner(
        estimator="LocalOutlierFactor",
        module="fivefold.learners.anomaly.local_outlier_factor",
        name="lof",
        summary="odd rows, which lie in thinner company than their neighbours do",
        tasks=(),
        inputs=("sparse",),
    ),
    Learner(
        estimator="OneClassSVM",
        module="fivefold.learners.anomaly.one_class_svm",
        name="one-class-svm",
        summary="odd rows, which lie outside a boundary around the rest",
        tasks=(),
        exemptions=dict.fromkeys(_WEIGHT_CHECKS, "the two fits agree to within tol, and the check asks for more"),
    ),
)

STEPS = {"outlier_factors": "fivefold.learners.anomaly.factors:OutlierFactors"}
