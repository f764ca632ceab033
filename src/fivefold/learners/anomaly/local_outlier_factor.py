"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000). Over the k nearest rows z of a row x:

    reach(x) = the mean of max(‖x − z‖, radius(z)),   where radius(z) is z's distance from its own kth neighbour
    LOF(x)   = the mean of reach(x) / reach(z)

It is about 1 within a cluster of any density, and higher for a row that is lonelier than its neighbours. The cost is
that of finding the neighbours.

Departure: a row with k or more duplicates has a radius of 0, which would make its neighbours' factors infinite. Its
radius reaches to the kth row that differs from it instead. (The paper's kth distinct row would, in a table of few
values, be the anomaly itself.)
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from fivefold.base.estimator import Unsupervised
from fivefold.base.parameters import FLAG, Rule
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.engines.spatial.index import NeighborIndex
from fivefold.learners.anomaly.detector import CONTAMINATION, offset_for, verdicts
from fivefold.learners.anomaly.factors import Floats, OutlierFactors, reaches_of
from fivefold.learners.neighbors.queries import NeighborQueries

_AUTO_OFFSET = -1.5
_AS_IF_EQUAL = 1e-9  # of the usual radius: less is rounding, and more is a tight cluster


def _needs_novelty(wanted: bool) -> Any:
    def check(estimator: "LocalOutlierFactor") -> bool:
        if estimator.novelty != wanted:
            advice = "set novelty=True to score new rows" if wanted else "set novelty=False to judge the training rows"
            raise AttributeError(f"this method is not available when novelty={estimator.novelty}; {advice}")
        return True

    return available_if(check)


class LocalOutlierFactor(OutlierMixin, NeighborQueries, Unsupervised):
    """Scores each row by how much lonelier it is than its `n_neighbors` neighbours.

    `fit_predict` judges the training rows; with `novelty=True`, `predict` judges new ones instead. `contamination` is
    the share of training rows that are anomalies, or "auto" for those whose factor is above 1.5.

    Fitted: `negative_outlier_factor_` of the training rows, `offset_` and `n_neighbors_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {"contamination": CONTAMINATION, "novelty": FLAG}
    _predictor: OutlierFactors

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows, and find their factors. `y` is ignored."""
        X, n_threads = self._training_data(X, None, check_finite=False).X, thread_count(self.n_jobs)
        if (index := self._index_of(X)).n_rows == 1:
            raise InputError("X has 1 sample, which has no neighbours to be compared with; give more rows")
        if self.n_neighbors > index.n_rows:
            warn_user(f"n_neighbors is {self.n_neighbors}, but X has only {index.n_rows} rows, so all will be used")
        self.n_neighbors_ = k = min(int(self.n_neighbors), index.n_rows - 1)
        distances, rows = index.nearest(None, k, n_threads)
        radii = _radii(X, index, distances, rows, n_threads)
        predictor = OutlierFactors(index, k, radii, reaches_of(distances, radii[rows]))
        self.negative_outlier_factor_ = scores = -predictor.factors(distances, rows)
        self.offset_ = _AUTO_OFFSET if self.contamination == "auto" else offset_for(self.contamination, scores)
        self._predictor = predictor
        return self

    @_needs_novelty(False)
    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """1 for an ordinary training row, and -1 for an anomaly."""
        return verdicts(self.fit(X).negative_outlier_factor_ - self.offset_)

    @_needs_novelty(True)
    def score_samples(self, X: Any) -> Floats:
        """The factors of new rows, negated so that lower is odder."""
        return -self._outputs(X)[:, 0]

    @_needs_novelty(True)
    def decision_function(self, X: Any) -> Floats:
        """Negative for anomalies."""
        return self.score_samples(X) - self.offset_

    @_needs_novelty(True)
    def predict(self, X: Any) -> NDArray[np.int64]:
        """1 for an ordinary new row, and -1 for an anomaly."""
        return verdicts(self.decision_function(X))

    @property
    def _index(self) -> NeighborIndex:
        return self._predictor.index

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, OutlierFactors), "kind")
        self._require_loaded(isinstance(vars(self).get("offset_"), float | np.floating), "offset_")


def _radii(X: Any, index: NeighborIndex, distances: Floats, rows: NDArray[np.int64], n_threads: int) -> Floats:
    radii, k = distances[:, -1].copy(), distances.shape[1]
    usual = float(np.quantile(radii[radii > 0], 0.9)) if radii.any() else 0.0
    if not (is_piled := radii <= (rounding := _AS_IF_EQUAL * usual)).any():
        return radii

    def index_of(chosen: NDArray[np.intp]) -> NeighborIndex:
        return NeighborIndex.of(X[chosen], index.metric, index.method, n_threads)

    # A pile is stood for by its first row. Where its rows differ by rounding, finding that takes a few rounds.
    firsts = np.flatnonzero(is_piled & (np.arange(len(rows)) < rows.min(axis=1)))
    while len(firsts) > 1:
        gaps, others = index_of(firsts).nearest(None, min(k, len(firsts) - 1), n_threads)
        if not (is_later := ((gaps <= rounding) & (others < np.arange(len(firsts))[:, None])).any(axis=1)).any():
            break
        firsts = firsts[~is_later]
    distinct = np.union1d(firsts, np.flatnonzero(~is_piled))
    gaps, others = index_of(distinct).nearest(X[np.flatnonzero(is_piled)], min(k + 1, len(distinct)), n_threads)
    counts = np.cumsum((gaps > rounding) * np.where(is_piled[distinct], k, 1)[others], axis=1)
    farther = np.where(counts >= k, gaps, gaps[:, -1:]).min(axis=1)
    radii[is_piled] = np.where(farther > rounding, farther, usual or 1.0)
    return radii
