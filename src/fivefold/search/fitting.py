"""Fitting one candidate on some rows, and keeping only what predicts."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fivefold.core.step import Predictor
from fivefold.model.encoding import Encoding
from fivefold.model.predictors import Constant, Encoded, Smoothed
from fivefold.model.truth import Warn
from fivefold.search.candidates import Candidate
from fivefold.search.problem import Problem, Rows


def fit_baseline(problem: Problem, rows: Rows) -> Constant:
    """The mean (the median for MAE), or each class's share, smoothed as a learner's probabilities are."""
    y, weights = problem.y[rows], problem.weights[rows]
    if problem.classes is not None:
        shares = np.bincount(y, weights, problem.n_outputs) / weights.sum()
        outputs = (shares * len(rows) + 1 / problem.n_outputs) / (len(rows) + 1)
    elif problem.metric.name == "mae":
        outputs = np.quantile(y, [0.5], weights=weights, method="inverted_cdf")
    else:
        outputs = np.array([np.average(y, weights=weights)])
    return Constant(problem.X.shape[1], outputs)


def fit(candidate: Candidate, problem: Problem, rows: Rows, seed: int, warn: Warn | None = None) -> Predictor:
    """A function of `problem.X`'s columns, with an output for each class. `warn` hears if it did not converge."""
    learner, y = candidate.learner, problem.y[rows]
    if learner is None or y.min() == y.max():
        return fit_baseline(problem, rows)
    X = problem.X if len(rows) == len(problem.X) else problem.X[rows]
    categorical = np.array(problem.schema.categorical)
    estimator = learner.load()(**candidate.parameters)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    encoding = None
    if "missing" not in learner.inputs or (categorical.any() and "categories" not in learner.inputs):
        encoding = Encoding.learn(X, categorical)
        X = encoding.apply(X)
    elif categorical.any():
        estimator.set_params(categorical_features=categorical)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")  # they speak of settings that the user never chose
        warnings.simplefilter("always", ConvergenceWarning)
        estimator.fit(X, y, sample_weight=problem.weights[rows] if problem.weighted else None)
    if caught and warn:
        warn(f"the final fit of {learner.name} has not converged, so it may predict less well than it could")
    predictor: Predictor = Encoded(encoding, estimator._predictor) if encoding else estimator._predictor
    if problem.classes is None:
        return predictor
    return Smoothed(predictor, np.isin(np.arange(problem.n_outputs), estimator.classes_), len(rows))
