"""What the clusterers share: restarts, stopping, and the fitted attributes."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from fivefold.base import targets, validation
from fivefold.base.estimator import TrainingData, Unsupervised, is_in_shards
from fivefold.base.parameters import Rule, one_of, real, seed_from, whole
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.learners.cluster import starts
from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.predictor import Centres
from fivefold.learners.cluster.rounds import Clustering, PlainRounds, Rounds, Stopping, run
from fivefold.learners.cluster.swaps import swapped

Init = str | Callable[..., Any] | Any

_RANDOM_RESTARTS = 10
_IDLE_SWAPS_A_START, _MOST_SWAPS_A_START = 3, 8
_ALIKE = 2e-4  # errors within this share of each other
# Beyond these sizes of the largest cell, or below their inverses, squares of differences may leave the type's range.
_SAFE_SIZES = {np.dtype(np.float32): 1e12, np.dtype(np.float64): 1e120}


class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Unsupervised):
    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": whole(1),
        "init": one_of("k-means++", "random")
        | Rule("a matrix of centres or a function", lambda value: not (value is None or np.isscalar(value))),
        "n_init": whole(1) | one_of("auto"),
        "max_iter": whole(1),
        "tol": real(0),
        "stop": one_of("centres", "reassignments", "error"),
    }
    _predictor: Centres

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. `y` is ignored."""
        if is_in_shards(X):
            return self._fit_in_shards(X, None, sample_weight)
        data = self._training_data(X, None, sample_weight, check_finite=False)
        if (n_rows := data.X.shape[0]) < self.n_clusters:
            raise InputError(f"X has n_samples={n_rows}, fewer than n_clusters={self.n_clusters}; ask for fewer")
        blank = self._blank(data)
        points = blank.points(data.X, data.weights, thread_count(self.n_jobs))
        best = self._best_of_restarts(points, blank)
        self._store(best, blank, np.bincount(best.labels, points.weights))
        return self

    def _store(self, best: Clustering, blank: Centres, weights: Array) -> None:
        """`weights` are those of the clusters."""
        self.labels_, self.loss_curve_, self.n_iter_ = best.labels, blank.unscaled(best.errors), len(best.errors)
        self.inertia_ = float(self.loss_curve_[-1])
        self._predictor = replace(blank, centres=best.centres)
        if (n_found := np.count_nonzero(weights)) < self.n_clusters:
            warn_user(
                f"only {n_found} distinct clusters were found, fewer than n_clusters={self.n_clusters}; X may have no "
                "more distinct points than that",
                ConvergenceWarning,
            )

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; of several, the first."""
        X = self._prediction_data(X)
        return self._predictor.nearest(X, self._threads_for(X))[0]

    def transform(self, X: Any) -> Array:
        """Each row's distance from each centre."""
        X = self._prediction_data(X)
        distances = self._predictor.distances(X, self._threads_for(X))
        with np.errstate(over="ignore"):
            return distances.astype(self._predictor.centres.dtype, copy=False) if X.dtype == np.float32 else distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The error of the rows at their nearest centres, negated so that higher is better."""
        X = self._prediction_data(X)
        costs = self._predictor.nearest(X, self._threads_for(X))[1]
        weights = targets.as_weights(sample_weight, X.shape[0])
        return -float(self._predictor.unscaled((costs if weights is None else costs * weights).sum(dtype=np.float64)))

    @property
    def cluster_centers_(self) -> Array:
        """A row for each cluster."""
        self._require_fitted()
        return np.ldexp(self._predictor.centres, -self._predictor.exponent)

    @property
    def _n_features_out(self) -> int:
        return len(self._predictor.centres)

    def _blank(self, data: TrainingData) -> Centres:
        """The predictor, with no centres yet."""
        raise NotImplementedError

    def _middles(self, points: DensePoints, labels: Array, centres: Array) -> Array:
        raise NotImplementedError

    def _rounds(self, points: DensePoints, centres: Array, spread: float) -> Rounds:
        return PlainRounds(points, centres, self._middles, spread)

    def _blank_of_numbers(self, X: Any, absolute: bool) -> Centres:
        if (exponent := exponent_for(X if isinstance(X, np.ndarray) else X.data)) is None:
            self._require_finite(X)
        return Centres(np.empty((0, X.shape[1]), X.dtype), absolute, X.shape[1], 0.0, exponent or 0)

    def _stopping(self, points: DensePoints) -> Stopping:
        labels = np.zeros(len(points.weights), np.int32)
        middle = self._middles(points, labels, points.rows([points.weights.argmax()]))
        total = float(points.weights.sum())
        spread = points.error(points.nearest(middle).costs) / total / points.X.shape[1]
        return Stopping(self.stop, float(self.tol), int(self.max_iter), spread, total)

    def _best_of_restarts(self, points: DensePoints, blank: Centres) -> Clustering:
        """Unless most starts agree, single centres of the best are then moved for as long as that helps."""
        stopping, random = self._stopping(points), np.random.default_rng(seed_from(self.random_state))

        def settled(centres: Array) -> Clustering:
            return run(self._rounds(points, centres, stopping.spread), stopping)

        best, errors = settled(self._start(points, blank, random)), []
        for _ in range(1, n_starts := self._n_starts()):
            if not deadline.expired():
                errors.append((other := settled(self._start(points, blank, random))).errors[-1])
                best = _better(best, other)
        if 2 * sum(error <= best.errors[-1] * (1 + _ALIKE) for error in errors) >= len(errors):
            return best
        n_idle = 0
        for _ in range(_MOST_SWAPS_A_START * n_starts):
            if n_idle >= _IDLE_SWAPS_A_START * n_starts or deadline.expired():
                break
            error, best = best.errors[-1], _better(best, settled(swapped(points, best.centres, random)))
            n_idle = 0 if best.errors[-1] < error * (1 - _ALIKE) else n_idle + 1
        return best

    def _n_starts(self) -> int:
        is_drawn = isinstance(self.init, str) or callable(self.init)
        if self.n_init == "auto" or not is_drawn:
            return _RANDOM_RESTARTS if is_drawn and self.init != "k-means++" else 1
        return int(self.n_init)

    def _start(self, points: DensePoints, blank: Centres, random: np.random.Generator) -> Array:
        """In the predictor's type, which the rounds keep, although sparse rows are measured in float64."""
        k, given = int(self.n_clusters), self.init
        if isinstance(given, str):
            draw = starts.spread_out if given == "k-means++" else starts.random_rows
            return draw(points, k, random).astype(blank.centres.dtype, copy=False)
        if callable(given):
            given = given(points.X, k, random_state=np.random.RandomState(random.integers(2**32)))
            blank = replace(blank, exponent=0, order=None)  # it chose among rows that are arranged already
        elif self._schema is not None:
            given = self._schema.encode(validation.as_table(validation.framed(given)))
        given = validation.as_matrix(given.toarray() if hasattr(given, "toarray") else given, self._names)
        if given.shape != (k, blank.n_inputs):
            raise InputError(f"init must have the shape of the centres, {(k, blank.n_inputs)}, not {given.shape}")
        if not np.isfinite((centres := blank.arranged(given))[:, : blank.n_numbers]).all():
            raise InputError("init must hold finite numbers")
        return centres.copy()

    @property
    def _names(self) -> Any:
        return vars(self).get("feature_names_in_")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, Centres), "kind")


def exponent_for(cells: Array) -> int | None:
    """The power of two that brings numbers into a range where they can be squared; None if one is not finite."""
    largest = float(np.maximum(cells.max(initial=0), -cells.min(initial=0)))
    if not math.isfinite(largest):
        return None
    return 0 if 1 / _SAFE_SIZES[cells.dtype] < largest < _SAFE_SIZES[cells.dtype] else -math.frexp(largest)[1]


def _better(first: Clustering, second: Clustering) -> Clustering:
    """The same clusters under other numbers differ by rounding, and are no better."""
    return second if second.errors[-1] < first.errors[-1] * (1 - 1e-9) else first
