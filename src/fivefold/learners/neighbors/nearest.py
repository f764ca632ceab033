"""Neighbour search with no target: the k nearest training rows, or all those within a radius.

The answers are exact, and rows at equal distances come in their own order. `engines.spatial` has the methods and costs.
"""

from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Unsupervised
from fivefold.base.parameters import NONE, Rule, real, whole
from fivefold.core.errors import InputError
from fivefold.engines.spatial.index import Neighborhoods, NeighborIndex
from fivefold.learners.neighbors.queries import GRAPH_MODE, NeighborQueries

_RADIUS = real(0, ends="[]")


class NearestNeighbors(NeighborQueries, Unsupervised):
    """Finds the training rows nearest to any row, by Euclidean, Manhattan, Chebyshev, Minkowski or cosine distance."""

    _rules: ClassVar[dict[str, Rule]] = {"radius": _RADIUS | NONE, "n_neighbors": whole(1) | NONE}

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of X. `y` is ignored."""
        self._predictor = self._index_of(self._training_data(X, None, check_finite=False).X)
        return self

    def radius_neighbors(
        self, X: Any = None, radius: float | None = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """For each row of X, an array of the distances and one of the numbers of the training rows within the radius.

        The boundary is included, and the nearest always come first. Without X, for each training row among the others.
        """
        distances, rows, starts = self._within(X, radius)
        return (_ragged(distances, starts), _ragged(rows, starts)) if return_distance else _ragged(rows, starts)

    def radius_neighbors_graph(
        self, X: Any = None, radius: float | None = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of queries by training rows, holding ones or distances."""
        GRAPH_MODE.check("mode", mode)
        return self._graph(*self._within(X, radius), mode)

    def _within(self, X: Any, radius: float | None) -> Neighborhoods:
        X = self._queries(X)
        radius = self.radius if radius is None else radius
        _RADIUS.check("radius", radius)
        return self._index.within(X, radius, self._threads_for(X))

    @property
    def _index(self) -> NeighborIndex:
        return self._predictor

    def _check_loaded(self) -> None:
        index, names = vars(self).get("_predictor"), vars(self).get("feature_names_in_")
        if not isinstance(index, NeighborIndex) or vars(self).get("_schema", "absent") is not None:
            raise InputError("its NearestNeighbors lacks its rows")
        self._require_loaded(vars(self).get("n_features_in_") == index.n_columns, "n_features_in_")
        self._require_loaded(names is None or np.shape(names) == (index.n_columns,), "feature_names_in_")


def _ragged(values: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[np.object_]:
    return np.fromiter((values[start:end] for start, end in pairwise(starts.tolist())), object, len(starts) - 1)
