"""The isolation forest (Liu, Ting and Zhou, 2008). Random cuts set an odd row apart in few steps, so its score is

    s = 2^(−h / c(ψ))

where h is the mean depth at which it ends, in trees of ψ rows each, and c(ψ) is that depth for an ordinary row. A leaf
of m rows adds c(m), for the cuts that were not made. s is near 1 for anomalies and under 0.5 for most rows. Growing
costs trees × ψ log ψ whatever the size of the table, and scoring rows × trees × log ψ.

Departures: categories are taken as they are; weights are the rows' chances of being sampled.
"""

import numbers
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from fivefold.base.estimator import TrainingData, Unsupervised
from fivefold.base.parameters import FLAG, Rule, one_of, real, seed_from, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import blocks, parallel_map, thread_count
from fivefold.engines.trees.ensemble import TreeEnsemble, mean_of_both
from fivefold.engines.trees.nodes import LEAF, join
from fivefold.learners.anomaly import isolating
from fivefold.learners.anomaly.detector import CONTAMINATION, offset_for, verdicts

_USUAL_SAMPLE = 256
_FEWEST_ROWS_FOR_THREADS = 1024  # in a tree
_CELLS_MADE_DENSE = 2**22


class IsolationForest(OutlierMixin, Unsupervised):
    """Scores each row by how soon random cuts set it apart.

    Each tree has `max_samples` rows and `max_features` columns, as counts or shares. `contamination` is the share of
    training rows that `predict` calls anomalies, or "auto" for those that score below -0.5.
    `categorical_features` lists the columns of codes to read as categories, as text always is.

    Fitted: `max_samples_`, and `offset_`, the value of `score_samples` below which a row is an anomaly.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_estimators": whole(1),
        "max_samples": one_of("auto") | whole(1) | real(0, 1, "(]"),
        "contamination": CONTAMINATION,
        "max_features": whole(1) | real(0, 1, "(]"),
        "bootstrap": FLAG,
        "verbose": whole(0) | FLAG,
        "warm_start": FLAG,
    }
    _predictor: TreeEnsemble  # of the depths, over c(ψ)

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: int | float | str = "auto",
        contamination: float | str = "auto",
        max_features: int | float = 1.0,
        bootstrap: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. `y` is ignored."""
        earlier, schema = (vars(self).get(name) if self.warm_start else None for name in ("_predictor", "_schema"))
        data = self._training_data(X, None, sample_weight)
        n_earlier = len(earlier.roots) if earlier else 0
        if earlier and (n_earlier > self.n_estimators or (earlier.n_inputs, schema) != (data.X.shape[1], self._schema)):
            raise InputError(
                f"warm_start needs the same columns and categories, and n_estimators of {n_earlier} or more"
            )
        self.max_samples_ = self._sample_size(data)
        forest = earlier
        if n_earlier < self.n_estimators:
            forest = self._grown(data, range(n_earlier, self.n_estimators))
            forest = mean_of_both(earlier, forest) if earlier else forest
        assert forest is not None
        is_auto = self.contamination == "auto"
        self.offset_ = -0.5 if is_auto else offset_for(self.contamination, self._scores(forest, data.X), data.weights)
        self._predictor = forest
        return self

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Each row's score, from -1 to 0: lower is odder."""
        X = self._prediction_data(X)
        return self._scores(self._predictor, X)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """1 for an ordinary row, and -1 for an anomaly."""
        return verdicts(self.decision_function(X))

    def _scores(self, forest: TreeEnsemble, X: Any) -> NDArray[np.float64]:
        parts = [slice(None)] if isinstance(X, np.ndarray) else blocks(X.shape[0], 1 + _CELLS_MADE_DENSE // X.shape[1])
        depths = [forest.predict(_dense(X[rows]), self._threads_for(X))[:, 0] for rows in parts]
        return -np.exp2(-np.concatenate(depths))

    def _sample_size(self, data: TrainingData) -> int:
        n_rows = data.X.shape[0] if data.weights is None else int(np.count_nonzero(data.weights))
        if isinstance(self.max_samples, str):
            return min(_USUAL_SAMPLE, n_rows)
        if not isinstance(self.max_samples, numbers.Integral):
            return max(1, int(self.max_samples * n_rows + 1e-9))
        if int(self.max_samples) > n_rows:
            warn_user(f"max_samples is {self.max_samples}, but X has only {n_rows} rows, so all will be used")
        return min(int(self.max_samples), n_rows)

    def _grown(self, data: TrainingData, numbers_of_trees: range) -> TreeEnsemble:
        (n_rows, n_columns), seed, size = data.X.shape, seed_from(self.random_state), self.max_samples_
        is_count = isinstance(self.max_features, numbers.Integral)
        if (width := self.max_features if is_count else max(1, int(self.max_features * n_columns + 1e-9))) > n_columns:
            raise InputError(f"max_features is {width}, but X has only {n_columns} columns")
        is_even = data.weights is None or not np.ptp(data.weights)
        ends = None if is_even else np.cumsum(data.weights / data.weights.max())  # type: ignore[union-attr]

        def grown(number: int) -> isolating.Tree:
            random = np.random.default_rng((seed, number))
            if ends is None:
                rows = random.choice(n_rows, size, self.bootstrap, shuffle=False)
            else:  # evenly spaced along the weights unless `bootstrap`, so that a row repeats only if it is heavy
                places = random.random(size) if self.bootstrap else (np.arange(size) + random.random(size)) / size
                rows = np.searchsorted(ends, (1 - places) * ends[-1])
            columns = np.arange(n_columns, dtype=np.int32)
            columns = columns if width == n_columns else random.permutation(columns)[:width]
            X, rows = (data.X, rows) if isinstance(data.X, np.ndarray) else (_dense(data.X[rows]), np.arange(size))
            return isolating.grow(X, rows, columns, data.categorical, int(random.integers(2**63)))

        n_threads = thread_count(self.n_jobs) if size >= _FEWEST_ROWS_FOR_THREADS else 1
        parts, sizes, depths = zip(*parallel_map(grown, numbers_of_trees, n_threads), strict=True)
        nodes, cover = join(parts), np.concatenate(sizes).astype(np.float64)
        leaves = np.flatnonzero(nodes.feature == LEAF)
        nodes.left[leaves] = np.arange(len(leaves))
        lengths, usual = np.concatenate(depths)[leaves] + _usual_depth(cover[leaves]), _usual_depth(np.array(size))
        values = lengths / usual if usual else np.ones(len(leaves))
        return TreeEnsemble(*nodes, cover, values[:, None], np.zeros(1), "mean", n_columns)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, TreeEnsemble) and self._predictor.n_outputs == 1, "kind")
        self._require_loaded(isinstance(vars(self).get("offset_"), float | np.floating), "offset_")


def _dense(X: Any) -> NDArray[np.floating]:
    return X if isinstance(X, np.ndarray) else X.toarray()


def _usual_depth(n: NDArray[Any]) -> NDArray[np.float64]:
    """c(n), the mean length of a failed search in a binary search tree of n keys."""
    return np.where(n > 2, 2 * (np.log(np.maximum(n - 1, 1)) + np.euler_gamma) - 2 * (n - 1) / n, n - 1.0)
