"""k-prototypes and k-modes (Huang, 1998). Find k prototypes c that minimise

    Σ weight · min (‖x − c‖² over the numbers + gamma · the count of categories in which x and c differ).

The best prototype of a cluster has the mean of each number and the commonest value of each category. k-modes is the
case with no numbers. A round costs rows × columns × k.

A missing category is one more value. A missing or infinite number stands at its column's mean.
"""

from typing import Any, ClassVar

import numpy as np

from fivefold.base.estimator import TrainingData
from fivefold.base.parameters import NONE, Rule, real
from fivefold.core.errors import InputError
from fivefold.learners.cluster.estimator import Clusterer, Init, exponent_for
from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.predictor import MISSING_CATEGORY, Centres
from fivefold.learners.cluster.rounds import Clustering, means

_MOST_COUNTED_CELLS = 2**24


class _Prototypes(Clusterer):
    _coded: list[tuple[Array, Array]]  # during `fit`: each category's distinct values, and the rows' places among them

    @property
    def cluster_centers_(self) -> Array:
        """In the user's own values: an array of objects if any is text, with None for a missing category."""
        self._require_fitted()
        arranged, n_numbers = self._predictor.centres, self._predictor.n_numbers
        numbers = np.ldexp(arranged[:, :n_numbers], -self._predictor.exponent)
        centres = np.empty_like(arranged)
        centres[:, self._predictor.order] = np.hstack([numbers, arranged[:, n_numbers:]])
        centres[centres == MISSING_CATEGORY] = np.nan
        if self._schema is None:
            return centres
        values = centres.astype(object)
        for column in np.flatnonzero(self._schema.categorical).tolist():
            levels = self._schema.levels(column)
            values[:, column] = [None if np.isnan(code) else levels[int(code)] for code in centres[:, column]]
        return values

    def _best_of_restarts(self, points: DensePoints, blank: Centres) -> Clustering:
        self._coded = [np.unique(column, return_inverse=True) for column in points.X[:, blank.n_numbers :].T]
        try:
            return super()._best_of_restarts(points, blank)
        finally:
            del self._coded

    def _middles(self, points: DensePoints, labels: Array, centres: Array) -> Array:
        n_numbers, middles = points.measure.n_numbers, centres.copy()
        middles[:, :n_numbers] = means(points, labels, centres[:, :n_numbers])
        is_used = np.bincount(labels, points.weights, len(centres)) > 0
        for column, (values, codes) in enumerate(self._coded, n_numbers):
            modes = _modes(labels, codes, points.weights, len(centres), len(values))
            middles[is_used, column] = values[modes[is_used]]
        return middles


def _modes(labels: Array, codes: Array, weights: Array, k: int, n_codes: int) -> Array:
    """Each cluster's heaviest code; of several, the first."""
    pairs = labels.astype(np.int64) * n_codes + codes
    if k * n_codes <= _MOST_COUNTED_CELLS:
        return np.bincount(pairs, weights, k * n_codes).reshape(k, n_codes).argmax(axis=1)
    pairs, places = np.unique(pairs, return_inverse=True)
    pairs = pairs[np.lexsort((-np.bincount(places, weights), pairs // n_codes))]
    return pairs[np.searchsorted(pairs // n_codes, range(k)).clip(max=len(pairs) - 1)] % n_codes


class KModes(_Prototypes):
    """Parts rows of categories into `n_clusters` groups, each around its commonest values.

    Every column counts as a category, numbers too, and a distance is the count of columns that differ. The parameters
    and the fitted attributes are those of `KMeans`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        n_init: int | str = 10,
        max_iter: int = 300,
        tol: float = 0.0,
        stop: str = "centres",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _blank(self, data: TrainingData) -> Centres:
        width = data.X.shape[1]
        return Centres(np.empty((0, width)), True, 0, 1.0, 0, np.arange(width), np.full(width, MISSING_CATEGORY))


class KPrototypes(_Prototypes):
    """Parts rows of numbers and categories into `n_clusters` groups.

    Text columns are categories, and `categorical_features` lists more. `gamma` is the cost of one category that
    differs; by default the mean variance of the numbers, which should be on one scale. The other parameters and the
    fitted attributes are those of `KMeans`, and `gamma_` is the cost that was used.
    """

    _rules: ClassVar[dict[str, Rule]] = {"gamma": real(0) | NONE}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        gamma: float | None = None,
        categorical_features: Any = None,
        init: Init = "k-means++",
        n_init: int | str = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        stop: str = "centres",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _blank(self, data: TrainingData) -> Centres:
        order, n_numbers = np.argsort(data.categorical, kind="stable"), int(np.count_nonzero(~data.categorical))
        numbers = data.X[:, order[:n_numbers]].astype(np.float64)
        is_present = np.isfinite(numbers)
        numbers[~is_present] = 0
        exponent = exponent_for(numbers) or 0
        numbers = np.ldexp(numbers, exponent)
        weights = is_present * (1.0 if data.weights is None else data.weights[:, None])
        shares = weights / np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
        anchors = numbers[shares.argmax(axis=0), range(n_numbers)]  # so that a constant's variance is exactly 0
        middles = anchors + (shares * (numbers - anchors)).sum(axis=0)
        variance = float((shares * np.square(numbers - middles)).sum()) / max(n_numbers, 1)
        with np.errstate(over="ignore"):
            mismatch = variance or 1.0 if self.gamma is None else float(np.ldexp(float(self.gamma), 2 * exponent))
            self.gamma_ = float(np.ldexp(mismatch, -2 * exponent))
        if not mismatch < 1e250:
            raise InputError(f"gamma is {self.gamma:g}, too large for numbers of this size; leave it out")
        fill = np.append(np.ldexp(middles, -exponent), np.full(len(order) - n_numbers, MISSING_CATEGORY))
        return Centres(np.empty((0, len(order))), False, n_numbers, mismatch, exponent, order, fill)
