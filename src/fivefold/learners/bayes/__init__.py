"""Bayesian learners: naive Bayes, its tree-augmented form, and Bayesian networks."""

from fivefold.base.catalog import CLASSIFICATION, Learner, Range

_SMOOTHED = {"equal_weights": "larger weights weaken the smoothing"}
_COUNTED = _SMOOTHED | {
    "shift_invariance": "a cell is a count or a code, not a measurement",
    "scale_invariance": "a cell is a count or a code, not a measurement",
}
_ALPHA = {"alpha": Range(1e-2, 10.0, log=True)}
_VARIANCE = {"var_smoothing": Range(1e-4, 1.0, log=True)}

LEARNERS = (
    Learner(
        estimator="GaussianNB",
        module="fivefold.learners.bayes.naive",
        name="gaussian-nb",
        summary="naive Bayes with a normal distribution for each class and column",
        tasks=CLASSIFICATION,
        inputs=("missing",),
        most_rows=0,
        calibrated=False,
        portfolio=({"var_smoothing": 0.1}, {}),  # a one-hot column is often constant within a class
        space=_VARIANCE,
    ),
    Learner(
        estimator="CategoricalNB",
        module="fivefold.learners.bayes.naive",
        name="categorical-nb",
        summary="naive Bayes on categories",
        tasks=CLASSIFICATION,
        inputs=("codes", "missing", "categories"),
        most_rows=0,
        calibrated=False,
        portfolio=({}, {"alpha": 0.1}),
        space=_ALPHA,
        exemptions=_COUNTED,
    ),
    Learner(
        estimator="MultinomialNB",
        module="fivefold.learners.bayes.events",
        name="multinomial-nb",
        summary="naive Bayes on counts, such as those of words",
        tasks=CLASSIFICATION,
        inputs=("counts", "missing", "sparse"),
        rank=85,
        reads_text=True,
        most_columns=200,  # each number becomes many columns of indicators; a text counts as one
        calibrated=False,
        portfolio=({"alpha": 0.1},),
        space=_ALPHA,
        exemptions=_COUNTED,
    ),
    Learner(
        estimator="BernoulliNB",
        module="fivefold.learners.bayes.events",
        name="bernoulli-nb",
        summary="naive Bayes on what is present and what is absent",
        tasks=CLASSIFICATION,
        inputs=("counts", "missing", "sparse"),
        most_rows=0,
        calibrated=False,
        portfolio=({"alpha": 0.1}, {}),
        space=_ALPHA,
        exemptions=_COUNTED,
    ),
    Learner(
        estimator="NaiveBayes",
        module="fivefold.learners.bayes.naive",
        name="naive-bayes",
        summary="naive Bayes on numbers, categories and missing values together",
        tasks=CLASSIFICATION,
        inputs=("missing", "categories"),
        most_rows=0,
        calibrated=False,
        portfolio=({"var_smoothing": 0.01}, {"var_smoothing": 0.1, "alpha": 0.1}),
        space=_ALPHA | _VARIANCE,
        exemptions=_SMOOTHED,
    ),
    Learner(
        estimator="TANClassifier",
        module="fivefold.learners.bayes.tan",
        name="tan",
        summary="naive Bayes in which each column also depends on one other",
        tasks=CLASSIFICATION,
        inputs=("missing", "categories"),
        rank=80,
        calibrated=False,
        space=_ALPHA | {"shrinkage": Range(1.0, 300.0, log=True)},
        exemptions=_SMOOTHED,
    ),
    Learner(
        estimator="BayesianNetwork",
        module="fivefold.learners.bayes.network",
        name="bayesian-network",
        summary="a graph of categories, learnt or read from BIF, that answers exact queries",
        tasks=(),
        exemptions={"estimator_checks": "it models a whole table of categories, and has no target to predict"},
    ),
)

STEPS = {
    "bayes_graph": "fivefold.learners.bayes.graph:Graph",
    "event_bayes": "fivefold.learners.bayes.event_predictor:EventPredictor",
    "naive_bayes": "fivefold.learners.bayes.naive_predictor:NaivePredictor",
    "states": "fivefold.learners.bayes.states:States",
    "tree_bayes": "fivefold.learners.bayes.tan_predictor:TreePredictor",
}
