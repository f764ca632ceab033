"""Linear models: least squares, ridge, the lasso, the elastic net, and Huber and logistic regression."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_FORMS = (None, "ranks", "ramps")

LEARNERS = (
    Learner(
        estimator="LinearRegression",
        module="fivefold.learners.linear.ordinary",
        name="linear",
        summary="ordinary least squares, with standard errors and p-values",
        tasks=REGRESSION,
        inputs=("sparse",),
        exports=True,
        rank=90,
        most_columns=500,  # the solve grows with their square
    ),
    Learner(
        estimator="Ridge",
        module="fivefold.learners.linear.ridge",
        name="ridge",
        summary="least squares with an L2 penalty",
        tasks=REGRESSION,
        inputs=("sparse",),
        exports=True,
        rank=20,
        reads_text=True,
        portfolio=({}, {"alpha": 30.0}),
        space={"alpha": Range(1e-2, 1e3, log=True), "features": _FORMS},
        exemptions={
            "check_non_transformer_estimators_n_iter": "a direct solver takes no steps, so n_iter_ is None",
            "scale_invariance": "the penalty depends on the units of the columns",
            "equal_weights": "larger weights weaken the penalty",
        },
    ),
    Learner(
        estimator="Lasso",
        module="fivefold.learners.linear.elastic_net",
        name="lasso",
        summary="least squares with an L1 penalty, which drops columns",
        tasks=REGRESSION,
        inputs=("sparse",),
        exports=True,
        rank=80,
        portfolio=({"relative_alpha": 0.005},),
        space={"relative_alpha": Range(3e-4, 0.1, log=True), "features": _FORMS},
        quick={"alpha": 0.01},
        exemptions={"scale_invariance": "the penalty depends on the units of the columns"},
    ),
    Learner(
        estimator="ElasticNet",
        module="fivefold.learners.linear.elastic_net",
        name="elastic-net",
        summary="least squares with L1 and L2 penalties",
        tasks=REGRESSION,
        inputs=("sparse",),
        exports=True,
        rank=95,
        portfolio=({"alpha": 0.01},),
        space={"alpha": Range(1e-4, 10.0, log=True), "l1_ratio": (0.1, 0.5, 0.9, 0.99), "features": _FORMS},
        quick={"alpha": 0.01},
        exemptions={"scale_invariance": "the penalty depends on the units of the columns"},
    ),
    Learner(
        estimator="HuberRegressor",
        module="fivefold.learners.linear.huber",
        name="huber",
        summary="a linear model that outliers in the target barely move",
        tasks=REGRESSION,
        inputs=("sparse",),
        exports=True,
        rank=100,
        space={"epsilon": Range(1.1, 4.0, log=True), "alpha": Range(1e-3, 100.0, log=True), "features": _FORMS},
        exemptions={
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
        exports=True,
        rank=20,
        reads_text=True,
        portfolio=({}, {"C": 20.0}),
        space={"C": Range(1e-2, 1e2, log=True), "l1_ratio": (0.0, 0.0, 1.0), "features": _FORMS},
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
