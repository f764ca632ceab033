"""Fitted clusters: their centres, and how a row is measured against them."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.engines.spatial.tiles import Measure
from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.sparse_points import points_of

MISSING_CATEGORY = -np.inf  # unlike NaN, it equals itself


@dataclass(eq=False)
class Centres(Predictor):
    """Its outputs are a row's cluster and its distance from that centre."""

    _kind: ClassVar[str] = "centres"
    _version: ClassVar[int] = 1

    centres: Array  # among the rows that `arranged` gives; its type is the one that they are measured in
    absolute: bool  # these three are a `Measure`
    n_numbers: int
    mismatch: float
    exponent: int = 0  # rows are multiplied by this power of two, so that their squares are in range
    order: NDArray[np.int64] | None = None  # of the columns, numbers first; for a learner of categories
    fill: NDArray[np.float64] | None = None  # likewise: what stands for a missing cell, in that order

    @property
    def n_inputs(self) -> int:
        return self.centres.shape[1]

    @property
    def n_outputs(self) -> int:
        return 2

    def arranged(self, X: Any) -> Any:
        if self.order is not None and self.fill is not None:
            X = X.take(self.order, axis=1).astype(np.float64, copy=False)
            X = np.where(np.isfinite(X), X, self.fill)
        with np.errstate(over="ignore"):
            if self.exponent:
                X = X.astype(np.float64)
                cells = X[:, : self.n_numbers] if isinstance(X, np.ndarray) else X.data
                np.ldexp(cells, self.exponent, out=cells)
            return X.astype(self.centres.dtype, copy=False) if isinstance(X, np.ndarray) else X

    def points(self, X: Any, weights: Array | None, n_threads: int) -> DensePoints:
        return points_of(self.arranged(X), weights, Measure(self.absolute, self.n_numbers, self.mismatch), n_threads)

    def nearest(self, X: Any, n_threads: int = 1) -> tuple[Array, Array]:
        """Each row's cluster, and its cost there."""
        points = self.points(X, None, n_threads)
        return points.nearest(self.centres.astype(points.X.dtype, copy=False))

    def distances(self, X: Any, n_threads: int = 1) -> Array:
        points = self.points(X, None, n_threads)
        return self._as_distances(points.costs(self.centres.astype(points.X.dtype, copy=False)))

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        labels, costs = self.nearest(X, n_threads)
        return np.column_stack([labels.astype(np.float64), self._as_distances(costs)])

    def unscaled(self, costs: Any) -> Any:
        """In the user's units, which a sum of squares may overflow."""
        with np.errstate(over="ignore"):
            return np.ldexp(costs, -self.exponent * (1 if self.absolute else 2))

    def _as_distances(self, costs: Array) -> Array:
        return np.ldexp(costs if self.absolute else np.sqrt(costs), -self.exponent)

    def _check(self) -> None:
        is_single = getattr(self.centres, "dtype", None) == np.float32 and self.order is None
        self._require_array("centres", np.float32 if is_single else np.float64, (None, None))
        self._require(self.centres.size and not np.isnan(self.centres).any(), "no centres")
        self._require(type(self.n_numbers) is int and 0 <= self.n_numbers <= self.n_inputs, "too many numbers")
        self._require(type(self.absolute) is bool and 0 <= self.mismatch < math.inf, "an unknown measure")
        self._require(type(self.exponent) is int and abs(self.exponent) <= 1074, "an exponent out of range")
        if self.order is not None or self.fill is not None:
            self._require_array("order", np.int64, (self.n_inputs,))
            self._require_array("fill", np.float64, (self.n_inputs,))
            self._require(np.array_equal(np.unique(np.asarray(self.order)), np.arange(self.n_inputs)), "a lost column")
