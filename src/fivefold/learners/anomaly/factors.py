"""Fitted local outlier factors: the training rows, and how closely each is surrounded."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks
from fivefold.engines.spatial.index import NeighborIndex

Floats = NDArray[np.float64]

_NEIGHBORS_OF_A_BLOCK = 2**21


@dataclass(eq=False)
class OutlierFactors(Predictor):
    _kind: ClassVar[str] = "outlier_factors"
    _version: ClassVar[int] = 1

    index: NeighborIndex
    n_neighbors: int
    radii: Floats  # each row's distance from its last neighbour, which is never 0
    reaches: Floats  # each row's mean reach to its neighbours: 1 over its density

    @property
    def n_inputs(self) -> int:
        return self.index.n_columns

    @property
    def n_outputs(self) -> int:
        return 1

    def predict(self, X: Any, n_threads: int = 1) -> Floats:
        parts = blocks(X.shape[0], 1 + _NEIGHBORS_OF_A_BLOCK // self.n_neighbors)
        found = (self.index.nearest(X[rows], self.n_neighbors, n_threads) for rows in parts)
        return np.concatenate([self.factors(*neighbors) for neighbors in found])[:, None]

    def factors(self, distances: Floats, rows: NDArray[np.int64]) -> Floats:
        with np.errstate(over="ignore"):
            return (reaches_of(distances, self.radii[rows])[:, None] / self.reaches[rows]).mean(axis=1)

    def _check(self) -> None:
        self._require(isinstance(self.index, NeighborIndex), "no index")
        self._require(type(self.n_neighbors) is int and 0 < self.n_neighbors <= self.index.n_rows, "no neighbours")
        for name in ("radii", "reaches"):
            self._require_array(name, np.float64, (self.index.n_rows,))
            self._require((getattr(self, name) > 0).all(), f"{name} that are not positive")


def reaches_of(distances: Floats, radii: Floats) -> Floats:
    """From each query's distances to its neighbours, and their own radii."""
    return np.maximum(distances, radii).mean(axis=1)
