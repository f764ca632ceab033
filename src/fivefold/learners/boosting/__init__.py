"""Boosting: models built up a small learner at a time, each correcting those before it."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_WEIGHTS = "a leaf's least size counts rows, not weight"
_RESAMPLED = "weights are chances of being drawn, so they equal repeats only in distribution"

_GRADIENT_BOOSTING = tuple(
    Learner(
        estimator,
        "fivefold.learners.boosting.gradient_boosting",
        "boosting",
        "gradient-boosted trees on histograms",
        tasks,
        inputs=("missing", "categories", "sparse"),
        rank=10,
        portfolio=(
            {},
            {"learning_rate": 0.05, "n_estimators": 200, "max_leaf_nodes": 8, "max_features": 0.3, "subsample": 0.8},
            {"learning_rate": 0.05, "n_estimators": 1000, "max_leaf_nodes": 48, "max_features": 0.4}
            | {"l2_regularization": 1.0, "early_stopping": True, "n_iter_no_change": 30},
        ),
        space={
            "learning_rate": Range(0.02, 0.2, log=True),
            "n_estimators": Range(60, 800, log=True),
            "max_leaf_nodes": Range(4, 128, log=True),
            "min_samples_leaf": Range(2, 60, log=True),
            "l2_regularization": Range(0.01, 30.0, log=True),
            "subsample": Range(0.6, 1.0),
            "max_features": Range(0.15, 1.0),
        },
        exemptions={
            "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
            "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
        },
    )
    for estimator, tasks in (("GradientBoostingClassifier", CLASSIFICATION), ("GradientBoostingRegressor", REGRESSION))
)
_ADABOOST = (
    Learner(
        "AdaBoostClassifier",
        "fivefold.learners.boosting.adaboost",
        "adaboost",
        "a weighted vote of stumps, each fitted to the mistakes of those before it",
        CLASSIFICATION,
        inputs=("missing", "categories", "sparse"),
        rank=110,
        most_rows=50_000,
        calibrated=False,
        portfolio=({"n_estimators": 100},),
        space={"n_estimators": Range(30, 500, log=True), "learning_rate": Range(0.1, 1.5, log=True)},
    ),
    Learner(
        "AdaBoostRegressor",
        "fivefold.learners.boosting.adaboost",
        "adaboost",
        "a weighted median of small trees, each fitted to the errors of those before it",
        REGRESSION,
        inputs=("missing", "categories", "sparse"),
        rank=130,
        most_rows=50_000,
        space={
            "n_estimators": Range(20, 200, log=True),
            "learning_rate": Range(0.02, 1.0, log=True),
            "loss": ("linear", "square", "exponential"),
        },
        exemptions={
            "check_sample_weight_equivalence_on_dense_data": _RESAMPLED,
            "check_sample_weight_equivalence_on_sparse_data": _RESAMPLED,
            "integer_weights": _RESAMPLED,
        },
    ),
)
LEARNERS = _GRADIENT_BOOSTING + _ADABOOST
STEPS = {
    "trees": "fivefold.engines.trees.ensemble:TreeEnsemble",
    "weighted_vote": "fivefold.learners.boosting.committees:Vote",
    "weighted_median": "fivefold.learners.boosting.committees:Median",
}
