"""The two event models once fitted. Both are linear in the events: log P(x | c) = Σ xⱼ slopeⱼ + Σ log absentⱼ."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, Floats, Int32s, Int64s
from fivefold.learners.bayes.posterior import Array, BayesPredictor

_LANES = 8


class Events(NamedTuple):
    """Some rows of a matrix, dense or sparse, as float64 with 0 for a missing cell."""

    values: Array  # row after row
    starts: NDArray[np.int64]  # of each sparse row in `values`; empty if dense
    columns: NDArray[np.int32]  # of each sparse value

    @classmethod
    def read(cls, X: Any, rows: slice, threshold: float | None) -> tuple["Events", "Events | None"]:
        """The cells, as 0 or 1 if there is a threshold; and if any is missing, the same rows with 1 for those."""
        if isinstance(X, np.ndarray):
            cells, starts, columns = X[rows].reshape(-1), np.empty(0, np.int64), np.empty(0, np.int32)
        else:
            stored = slice(X.indptr[rows.start], X.indptr[rows.stop])
            cells, columns = X.data[stored], X.indices[stored].astype(np.int32, copy=False)
            starts = X.indptr[rows.start : rows.stop + 1].astype(np.int64) - stored.start
        values = np.empty(len(cells))
        # Rounded as the cells are, so that a float32 0.1 is not above the threshold 0.1.
        n_missing = _read(cells, math.nan if threshold is None else float(cells.dtype.type(threshold)), values)
        gaps = cls(1.0 - np.isfinite(cells), starts, columns) if n_missing else None
        return cls(values, starts, columns), gaps

    def add_by_class(self, y: NDArray[np.int32], weights: Array, counts: Array) -> None:
        _add_by_class(*self, y, weights, counts)


@dataclass(eq=False)
class EventPredictor(BayesPredictor):
    _kind: ClassVar[str] = "event_bayes"
    _version: ClassVar[int] = 1

    log_prior: Array
    slopes: Array  # (classes, inputs)
    log_absent: Array | None  # likewise; none for counts, where an absent word says nothing
    threshold: float | None

    @property
    def n_inputs(self) -> int:
        return self.slopes.shape[1]

    @cached_property
    def _slopes_by_input(self) -> Array:
        """A sparse cell then finds all its classes in one cache line."""
        return np.ascontiguousarray(self.slopes.T)

    @cached_property
    def _all_absent(self) -> Array:
        return np.zeros(self.n_outputs) if self.log_absent is None else self.log_absent.sum(axis=1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _add_log_likelihood(self, X: Any, rows: slice, scores: Array) -> None:
        events, gaps = Events.read(X, rows, self.threshold)
        is_dense = isinstance(X, np.ndarray)
        _add_products(events, self.slopes if is_dense else self._slopes_by_input, scores)
        scores += self._all_absent
        if gaps and self.log_absent is not None:
            _add_products(gaps, np.negative(self.log_absent if is_dense else self.log_absent.T, order="C"), scores)

    def _check(self) -> None:
        self._check_prior()
        self._require_array("slopes", np.float64, (self.n_outputs, None))
        if self.log_absent is not None:
            self._require_array("log_absent", np.float64, self.slopes.shape)
        self._require(np.isfinite(self.slopes).all() and np.isfinite(self._all_absent).all(), "a slope not finite")
        self._require(isinstance(self.threshold, float | None), "a threshold that is not a number")


def _add_products(events: Events, slopes: Array, scores: Array) -> None:
    if len(events.starts):
        _add_sparse_products(*events, slopes, scores)
    else:
        _add_dense_products(events.values.reshape(len(scores), -1), slopes, scores)


@kernel
def _read(cells: Floats, threshold: float, values: Float64s) -> int:
    """Overwrites `values` as `Events.read` describes; a NaN threshold is none. Returns how many cells are missing."""
    n_missing = 0
    for at in range(len(cells)):
        cell = np.float64(cells[at])
        is_present = abs(cell) < math.inf
        event = cell if threshold != threshold else 1.0 if cell > threshold else 0.0
        values[at] = event if is_present else 0.0
        n_missing += 0 if is_present else 1
    return n_missing


@kernel
def _add_by_class(
    values: Float64s, starts: Int64s, columns: Int32s, y: Int32s, weights: Float64s, counts: Float64Matrix
) -> None:
    """Adds each row's weighted events to its class's row of `counts`, which is (classes, inputs)."""
    for row in range(len(y)):
        own, weight = counts[y[row]], weights[row]
        if len(starts):
            for at in range(starts[row], starts[row + 1]):
                own[columns[at]] += weight * values[at]
        else:
            for column in range(len(own)):
                own[column] += weight * values[row * len(own) + column]


@kernel
def _add_dense_products(values: Float64Matrix, slopes: Float64Matrix, scores: Float64Matrix) -> None:
    """`slopes` is (classes, inputs). Adds to `scores`, which is (rows, classes)."""
    whole, last = values.shape[1] - values.shape[1] % _LANES, len(slopes) - 1
    for row in range(len(scores)):
        for label in range(0, len(slopes), 2):  # two sums at once hide the latency of each
            cells, one, other = values[row], slopes[label], slopes[min(label + 1, last)]
            a = b = simd.splat(0.0, _LANES)
            for at in range(0, whole, _LANES):
                a = simd.multiply_add(simd.load(cells, at, _LANES), simd.load(one, at, _LANES), a)
                b = simd.multiply_add(simd.load(cells, at, _LANES), simd.load(other, at, _LANES), b)
            first, second = simd.total(a), simd.total(b)
            for at in range(whole, len(cells)):
                first += cells[at] * one[at]
                second += cells[at] * other[at]
            scores[row, label] += first
            if label < last:
                scores[row, label + 1] += second


@kernel
def _add_sparse_products(
    values: Float64s, starts: Int64s, columns: Int32s, slopes: Float64Matrix, scores: Float64Matrix
) -> None:
    """`slopes` is (inputs, classes). Each lane is a class."""
    for row in range(len(scores)):
        for first in range(0, scores.shape[1], _LANES):
            sums = simd.splat(0.0, _LANES)
            for at in range(starts[row], starts[row + 1]):
                sums = simd.multiply_add(simd.load_rest(slopes[columns[at]], first, _LANES), values[at], sums)
            for lane in range(min(_LANES, scores.shape[1] - first)):
                scores[row, first + lane] += simd.lane(sums, lane)
