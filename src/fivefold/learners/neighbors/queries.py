"""What the neighbour estimators share: the parameters of the search, and the queries for the k nearest rows."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, Rule, one_of, real, whole
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.engines.spatial.distances import Metric
from fivefold.engines.spatial.index import Method, NeighborIndex

_METRICS: dict[str, Metric | float] = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "cosine": "cosine",
    "chebyshev": math.inf,
}
_NAMES_BY_P = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_METHODS: dict[str, Method] = {"auto": "auto", "kd_tree": "tree", "ball_tree": "tree", "brute": "brute"}
_LEAST_WORK_FOR_THREADS = 2**22

GRAPH_MODE = one_of("connectivity", "distance")


class NeighborQueries(Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": whole(1),
        "algorithm": one_of(*_METHODS),
        "leaf_size": whole(1),
        "metric": one_of("minkowski", *_METRICS),
        "p": real(0, ends="(]") | NONE,
        "metric_params": Rule("None", lambda value: value is None or (isinstance(value, dict) and not value)),
    }

    @property
    def _index(self) -> NeighborIndex:
        raise NotImplementedError

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and numbers of the training rows nearest to each row of X: nearest first, and ties by number.

        Without X, the neighbours of each training row among the others.
        """
        X = self._queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        whole(1).check("n_neighbors", k)
        if k > (available := self._index.n_rows - (X is None)):
            others = " other" if X is None else ""
            raise InputError(f"n_neighbors is {k}, but there are only {available}{others} training rows; ask for fewer")
        distances, rows = self._index.nearest(X, int(k), self._threads_for(X))
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a CSR matrix of queries by training rows, holding ones or, in mode "distance", distances."""
        GRAPH_MODE.check("mode", mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        return self._graph(distances.ravel(), rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1], mode)

    def _graph(self, distances: NDArray[Any], rows: NDArray[Any], starts: NDArray[Any], mode: str) -> Any:
        cells = distances if mode == "distance" else np.ones(len(rows))
        graph = sparse.csr_matrix((cells, rows, starts), (len(starts) - 1, self._index.n_rows))
        return sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph

    def _index_of(self, X: Any) -> NeighborIndex:
        """Keep the training rows. That pass over them also shows whether they are finite."""
        name = self.metric
        if name == "minkowski":
            real(1, ends="[]").check("p", self.p)
            name = _NAMES_BY_P.get(self.p, name)
        metric = _METRICS.get(name) or float(self.p)
        if sparse.issparse(X) and not isinstance(metric, str):
            raise InputError(f"sparse X takes Euclidean, Manhattan or cosine distance, not {name}; pass X.toarray()")
        try:
            index = NeighborIndex.of(X, metric, _METHODS[self.algorithm], thread_count(self.n_jobs))
        except InputError:
            self._require_finite(X)  # which names the column
            raise
        self.n_samples_fit_ = index.n_rows
        self.effective_metric_ = name
        self.effective_metric_params_: dict[str, Any] = {"p": self.p, "w": None} if name == "minkowski" else {}
        return index

    def _queries(self, X: Any) -> Any:
        self._require_fitted()
        return None if X is None else self._prediction_data(X)

    def _threads_for(self, X: Any) -> int:
        is_small = X is not None and X.shape[0] * self._index.values.size < _LEAST_WORK_FOR_THREADS
        return 1 if is_small else thread_count(self.n_jobs)
