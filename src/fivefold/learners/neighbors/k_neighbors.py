"""k nearest neighbours (Fix and Hodges, 1951; Cover and Hart, 1967).

With N(x) the k training rows nearest to x, and a weight w of 1 or of 1 / distance (Dudani, 1976) for each:

    P(class c | x) = Σ w [y = c] / Σ w        prediction of a value = Σ w y / Σ w        over N(x)

Nothing is minimised: `fit` only keeps the rows. A prediction costs up to rows × columns, and `engines.spatial` saves
what it can of that without changing the answer.

Departures: of rows at equal distances the earlier is nearer; with fewer than k rows, all are used; and the classifier
can smooth its votes, since a share of exactly 0 has an infinite log loss.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Classifier, Regressor
from fivefold.base.parameters import NONE, Rule, one_of, real
from fivefold.core.errors import InputError, warn_user
from fivefold.engines.spatial.index import NeighborIndex
from fivefold.learners.neighbors.predictor import NeighborMean, NeighborPredictor, NeighborVote
from fivefold.learners.neighbors.queries import NeighborQueries


class _KNeighbors(NeighborQueries):
    _rules: ClassVar[dict[str, Rule]] = {"weights": one_of("uniform", "distance") | NONE | Rule("a function", callable)}
    _predictor_class: ClassVar[type[NeighborPredictor]]

    @property
    def _index(self) -> NeighborIndex:
        return self._predictor.index

    def _pooling(self) -> dict[str, Any]:
        """The predictor's fields that need no new fit. As in scikit-learn, changing them takes effect at once."""
        return {"n_neighbors": int(self.n_neighbors), "by_distance": self.weights == "distance"}

    def _rows_and_target(self, X: Any, y: Any) -> tuple[NeighborIndex, NDArray[Any]]:
        data = self._training_data(X, y, check_finite=False)
        index = self._index_of(data.X)
        if index.n_rows < self.n_neighbors:
            warn_user(f"n_neighbors is {self.n_neighbors}, but X has only {index.n_rows} rows, so all will be used")
        return index, data.y

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        X = self._queries(X)
        self._check_parameters()
        if X is None and self._index.n_rows == 1:
            raise InputError("the only training row has no others to be predicted from; pass X")
        weigh = self._own_weights if callable(self.weights) else None
        return replace(self._predictor, **self._pooling()).predict(X, self._threads_for(X), weigh)

    def _own_weights(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the user's function, relative to each row's largest. Infinite ones share all the weight."""
        weights = np.asarray(self.weights(distances), np.float64)
        if weights.shape != distances.shape or not (weights >= 0).all():
            raise InputError("the weights function must return a number from 0 up for each of the distances")
        largest = weights.max(axis=1, keepdims=True)
        if not largest.all():
            raise InputError("the weights function gives 0 to every neighbour of some row; make it reach farther")
        return np.divide(weights, largest, out=np.ones_like(distances), where=weights < largest)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, self._predictor_class), "kind")


class KNeighborsClassifier(_KNeighbors, Classifier):
    """A vote among the `n_neighbors` nearest training rows. A tied vote goes to the first of `classes_`.

    `smoothing` is a number of further votes that all classes share evenly. `predict(None)` predicts each training row
    from the others.
    """

    _rules: ClassVar[dict[str, Rule]] = {"smoothing": real(0)}
    _predictor_class = NeighborVote

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Any], Any] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        smoothing: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows and their labels."""
        index, labels = self._rows_and_target(X, y)
        self.outputs_2d_ = False
        self._predictor = NeighborVote(index, labels=labels.copy(), n_classes=len(self.classes_), **self._pooling())
        return self

    def _pooling(self) -> dict[str, Any]:
        return super()._pooling() | {"smoothing": float(self.smoothing)}


class KNeighborsRegressor(_KNeighbors, Regressor):
    """The mean target of the `n_neighbors` nearest training rows.

    `predict(None)` predicts each training row from the others.
    """

    _multi_output = True
    _predictor_class = NeighborMean
    _column_target = False  # y was a matrix of one column, as predictions then are

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Any], Any] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows and their targets, of which there may be several."""
        index, targets = self._rows_and_target(X, y)
        self._column_target = targets.shape[1:] == (1,)
        self._predictor = NeighborMean(index, targets=targets.reshape(index.n_rows, -1).T.copy(), **self._pooling())
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row; or, if y was a matrix, a row of them."""
        return self._outputs(X) if self._column_target else super().predict(X)
