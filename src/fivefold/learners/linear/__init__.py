"""Linear models: least squares, ridge and logistic regression."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

LEARNERS = (
    Learner(
        estimator="LinearRegression",
        module="fivefold.learners.linear.ordinary",
        name="linear",
        summary="ordinary least squares, with standard errors and p-values",
        tasks=REGRESSION,
        inputs=("sparse",),
        rank=90,
    ),
    Learner(
        estimator="Ridge",
        module="fivefold.learners.linear.ridge",
        name="ridge",
        summary="least squares with an L2 penalty",
        tasks=REGRESSION,
        inputs=("sparse",),
        rank=20,
        portfolio=({}, {"alpha": 30.0}),
        space={"alpha": Range(1e-3, 1e4, log=True)},
        exemptions={
            "check_non_transformer_estimators_n_iter": "a direct solver takes no steps, so n_iter_ is None",
            "scale_invariance": "the penalty depends on the units of the columns",
            "equal_weights": "larger weights weaken the penalty",
        },
    ),
    Learner(
        estimator="LogisticRegression",
        module="fivefold.learners.linear.logistic",
        name="logistic",
        summary="logistic and softmax regression with an L2 or L1 penalty",
        tasks=CLASSIFICATION,
        inputs=("sparse",),
        rank=20,
        portfolio=({}, {"C": 0.05}),
        space={"C": Range(1e-3, 1e2, log=True), "l1_ratio": (0.0, 0.0, 1.0)},
        exemptions={
            "scale_invariance": "the penalty depends on the units of the columns",
            "equal_weights": "larger weights weaken the penalty",
        },
    ),
)

STEPS = {
    "linear": "fivefold.learners.linear.predictor:LinearPredictor",
    "least_squares_uncertainty": "fivefold.learners.linear.summary:Uncertainty",
}
