"""Normalised conformal intervals (Papadopoulos et al., 2002; Lei et al., 2018).

A small boosted model learns how large the held-out errors are in each kind of row. Errors that it did not learn from,
divided by that size, then give each end its quantile.
"""

import math
from dataclasses import replace

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import Inputs
from fivefold.data.sampling import Rows, some_rows
from fivefold.learners.boosting.gradient_boosting import GradientBoostingRegressor
from fivefold.metrics._inputs import Floats
from fivefold.model.intervals import COVERAGE, Intervals
from fivefold.model.predictors import Constant
from fivefold.search.fitting import Fitter

_FEWEST_ROWS_FOR_A_MODEL = 100
_MOST_ROWS, _MOST_CELLS = 12_000, 500_000
_TEST_ROWS_THAT_SUFFICE = 2000
_FOLDS = 3
_LEAST_ROOT = 0.25  # of the mean


def learn_intervals(
    fitter: Fitter, rows: Rows, predictions: Floats, tested: tuple[Inputs, Floats, Floats, Floats] | None
) -> Intervals:
    """From the held-out `predictions` for `rows`; and the test part's rows, predictions, truth and weights, if any."""
    problem = fitter.problem
    rows, places = np.unique(rows, return_index=True)
    some = some_rows(len(rows), min(_MOST_ROWS, max(_MOST_CELLS // problem.X.width, 4 * _FEWEST_ROWS_FOR_A_MODEL)))
    rows, predictions = rows[some], predictions[places[some]]
    errors, weights = problem.y[rows] - predictions, problem.weights[rows]
    roots = np.sqrt(np.abs(errors))  # less at the mercy of outliers than the errors themselves
    encoding, features = Encoding.learn(problem.X[rows], problem.columns.schema.kinds, "trees", None)
    features, least = np.column_stack([features, predictions]), max(_LEAST_ROOT * float(roots.mean()), 1e-100)

    def spread_on(some: Rows) -> Predictor:
        if len(some) < _FEWEST_ROWS_FOR_A_MODEL:
            return Constant(features.shape[1], roots[some].mean(keepdims=True))
        booster = GradientBoostingRegressor(
            n_estimators=30 + min(len(some) // 100, 50),
            max_leaf_nodes=3 + min(len(some) // 500, 9),
            min_samples_leaf=max(30, len(some) // 100),
            max_bins=32,
            early_stopping=False,
            categorical_features=np.append(encoding.category_flags, False),
            random_state=fitter.seed,
        )
        return booster.fit(features[some], roots[some], weights[some])._predictor

    sizes = np.full(len(rows), max(roots.mean(), least) ** 2)
    try:
        folds = fitter.splitter.folds(rows, _FOLDS)
    except InputError:  # one group or one moment
        folds = []
    is_scored = np.full(len(rows), not folds)
    for fold in folds:
        fit, rest = (np.searchsorted(rows, part) for part in fold)
        sizes[rest], is_scored[rest] = np.maximum(spread_on(fit).predict(features[rest])[:, 0], least) ** 2, True
    scores, weights_of_scores = (errors / sizes)[is_scored], weights[is_scored]
    floor = 0.0 if problem.y[problem.rows].min() >= 0 else -math.inf
    intervals = Intervals(
        encoding, spread_on(np.arange(len(rows) if folds else min(len(rows), 99))), least, 0, 0, floor
    )
    if tested:
        some = some_rows(len(tested[0]), _MOST_ROWS)
        X, (predicted, truth, test_weights) = tested[0][some], (part[some] for part in tested[1:])
        older = slice(0 if len(some) >= _TEST_ROWS_THAT_SUFFICE else None)
        scores = np.append(scores[older], (truth - predicted) / intervals.usual_errors(X, predicted))
        weights_of_scores = np.append(weights_of_scores[older], test_weights)
    below, above = (_upper_quantile(sign * scores, weights_of_scores) for sign in (-1, 1))
    return replace(intervals, below=-below, above=above)


def _upper_quantile(scores: Floats, weights: Floats) -> float:
    """Of n scores, the one that the next exceeds with half the chance of a miss, or less."""
    level = min(1.0, (1 + COVERAGE) / 2 * (1 + 1 / len(scores)))
    return max(float(np.quantile(scores, level, weights=weights, method="inverted_cdf")), 0.0)
