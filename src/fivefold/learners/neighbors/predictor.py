"""Fitted nearest-neighbour models: the training rows, their targets, and how the neighbours' targets are pooled."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks
from fivefold.engines.spatial.index import NeighborIndex

_NEIGHBORS_OF_A_BLOCK = 2**21


@dataclass(eq=False)
class NeighborPredictor(Predictor):
    index: NeighborIndex
    n_neighbors: int  # or all the rows, if they are fewer
    by_distance: bool

    @property
    def n_inputs(self) -> int:
        return self.index.n_columns

    def predict(self, X: Any, n_threads: int = 1, weigh: Callable[[Any], Any] | None = None) -> NDArray[np.float64]:
        """With `None`, for each training row from the others. `weigh` overrides how distances become weights."""
        weigh = weigh or self._weights
        k = min(self.n_neighbors, self.index.n_rows - (X is None))
        batches = [X]
        if X is not None and X.shape[0] * k > _NEIGHBORS_OF_A_BLOCK:
            batches = [X[block] for block in blocks(X.shape[0], 1 + _NEIGHBORS_OF_A_BLOCK // k)]
        found = (self.index.nearest(batch, k, n_threads) for batch in batches)
        return np.concatenate([self._pool(rows, weigh(distances)) for distances, rows in found])

    def _weights(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """1 / distance is taken relative to the nearest, so it cannot overflow, and exact matches share all of it."""
        weights, nearest = np.ones_like(distances), distances[:, :1]
        return np.divide(nearest, distances, out=weights, where=distances > nearest) if self.by_distance else weights

    @abstractmethod
    def _pool(self, rows: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """The outputs from each query's neighbours and their weights, both (queries, k)."""

    def _check(self) -> None:
        self._require(isinstance(self.index, NeighborIndex), "no index")
        self._require(type(self.n_neighbors) is int and self.n_neighbors > 0, "no neighbours")
        self._require(isinstance(self.by_distance, bool), "an unknown weighting")


@dataclass(eq=False)
class NeighborVote(NeighborPredictor):
    _kind: ClassVar[str] = "neighbor_vote"
    _version: ClassVar[int] = 1

    labels: NDArray[np.int32]
    n_classes: int
    smoothing: float  # further votes, beside the k of the neighbours, that all classes share evenly

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def _pool(self, rows: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        n_queries, k = rows.shape
        cells = self.labels[rows] + self.n_classes * np.arange(n_queries)[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), n_queries * self.n_classes).reshape(n_queries, -1)
        even = self.smoothing / (k + self.smoothing)
        return votes / votes.sum(axis=1, keepdims=True) * (1 - even) + even / self.n_classes

    def _check(self) -> None:
        super()._check()
        self._require_array("labels", np.int32, (self.index.n_rows,))
        self._require(self.labels.min() >= 0 and self.labels.max() == self.n_classes - 1, "a label out of range")
        self._require(type(self.n_classes) is int and self.n_classes <= len(self.labels), "more classes than rows")
        self._require(0 <= self.smoothing < math.inf, "a smoothing out of range")


@dataclass(eq=False)
class NeighborMean(NeighborPredictor):
    _kind: ClassVar[str] = "neighbor_mean"
    _version: ClassVar[int] = 1

    targets: NDArray[np.float64]  # (targets, rows)

    @property
    def n_outputs(self) -> int:
        return len(self.targets)

    def _pool(self, rows: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        totals = weights.sum(axis=1)
        return np.column_stack([(target[rows] * weights).sum(axis=1) / totals for target in self.targets])

    def _check(self) -> None:
        super()._check()
        self._require_array("targets", np.float64, (None, self.index.n_rows))
        self._require(self.targets.size and np.isfinite(self.targets).all(), "a target absent or not finite")
