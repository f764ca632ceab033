"""Boosting: models built up a small learner at a time, each correcting those before it."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_WEIGHTS = "a leaf's least size counts rows, not weight"

LEARNERS = tuple(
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
STEPS = {"trees": "fivefold.engines.trees.ensemble:TreeEnsemble"}
