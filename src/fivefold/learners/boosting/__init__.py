"""Boosting: models built up a small learner at a time, each correcting those before it."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_WEIGHTS = "a leaf's least size counts rows, not weight"
_SAMPLED = "each tree draws rows, so a weight equals repeats only in distribution"
_RESAMPLED = "weights are chances of being drawn, so they equal repeats only in distribution"

_GRADIENT_BOOSTING = tuple(
    Learner(
        estimator,
        "fivefold.learners.boosting.gradient_boosting",
        "boosting",
        "gradient-boosted trees on histograms",
        tasks,
        inputs=("missing", "categories", "sparse"),
        exports=True,
        rank=10,
        steps="n_estimators",
        steps_growth=0.4,
        memory=lambda _settings, n_outputs: 8 * n_outputs,
        portfolio=({"n_estimators": 3000, "early_stopping": False, "subsample": 0.8, "max_features": 0.5},),
        space={
            "learning_rate": Range(0.02, 0.15, log=True),
            "max_leaf_nodes": Range(3, 128, log=True),
            "min_samples_leaf": Range(2, 60, log=True),
            "l2_regularization": Range(0.03, 30.0, log=True),
            "subsample": Range(0.5, 1.0),
            "max_features": Range(0.1, 1.0, log=True),
            "max_bins": (31, 255, 255),
            "features": (None, None, "means"),
        },
        exemptions={
            "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
            "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
        },
    )
    for estimator, tasks in (("GradientBoostingClassifier", CLASSIFICATION), ("GradientBoostingRegressor", REGRESSION))
)
_SYMMETRIC = tuple(
    Learner(
        f"SymmetricBoosting{ending}",
        "fivefold.learners.boosting.symmetric",
        "symmetric",
        "gradient-boosted trees whose levels each make one test",
        tasks,
        inputs=("missing", "categories", "sparse"),
        exports=True,
        rank=15,
        steps="n_estimators",
        steps_growth=0.4,
        memory=lambda _settings, n_outputs: 16 * n_outputs + 50,
        portfolio=({"n_estimators": 3000},),
        space={
            "learning_rate": Range(0.03, 0.25, log=True),
            "max_depth": Range(1, 7),
            "l2_regularization": Range(0.2, 20.0, log=True),
            "subsample": Range(0.4, 1.0),
            "max_features": Range(0.25, 1.0),
            "split_noise": Range(0.1, 2.0, log=True),
            "max_bins": (31, 63, 63, 255),
            "features": (None, "means"),
        },
        quick={"n_estimators": 40, "learning_rate": 0.3},
        exemptions={
            "check_sample_weight_equivalence_on_dense_data": _SAMPLED,
            "check_sample_weight_equivalence_on_sparse_data": _SAMPLED,
            "integer_weights": _SAMPLED,
            "equal_weights": "larger weights weaken the penalty",
        },
    )
    for ending, tasks in (("Classifier", CLASSIFICATION), ("Regressor", REGRESSION))
)
_ADABOOST = (
    Learner(
        "AdaBoostClassifier",
        "fivefold.learners.boosting.adaboost",
        "adaboost",
        "a weighted vote of stumps, each fitted to the mistakes of those before it",
        CLASSIFICATION,
        inputs=("missing", "categories", "sparse"),
        exports=True,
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
        exports=True,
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
_RANKER = Learner(
    "GradientBoostingRanker",
    "fivefold.learners.boosting.ranker",
    "lambdamart",
    "gradient-boosted trees that order the rows of each query",
    tasks=(),
    inputs=("missing", "categories", "sparse"),
    exemptions={"estimator_checks": "its fit needs each row's query"},
)
LEARNERS = (*_GRADIENT_BOOSTING, *_SYMMETRIC, *_ADABOOST, _RANKER)
STEPS = {
    "trees": "fivefold.engines.trees.ensemble:TreeEnsemble",
    "weighted_vote": "fivefold.learners.boosting.committees:Vote",
    "weighted_median": "fivefold.learners.boosting.committees:Median",
}
