"""The design matrix A = [X - shift, 1], which is never formed, and the sums over its rows that solvers need.

The shift is a typical value of each column. It changes only the intercept, and keeps a column that lies far from zero
from losing its digits. Rows are summed in shards that depend on the data alone, so threads change no bit of a result.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, aligned_zeros
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.linear.rows import (
    CHUNK,
    FEWEST_COLUMNS_IN_PLACE,
    LANES,
    Rows,
    Scratch,
    add_chunk,
    score_chunk,
    unpack_row,
)

Array = NDArray[np.float64]

_ROWS_FOR_SHIFT = 63
_WORK_OF_A_SHARD = 2**19  # multiplications: several times the cost of starting a thread
_MOST_SHARDS = 32
_MOST_PARTIAL_SUMS = 2**24


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def padded(values: NDArray[Any]) -> NDArray[Any]:
    """`values` with zeros added along the last axis, up to whole vectors."""
    result = aligned_zeros((*values.shape[:-1], round_up(values.shape[-1], LANES)), values.dtype)
    result[..., : values.shape[-1]] = values
    return result


def spread_sample(weights: Array, count: int) -> NDArray[np.int64]:
    """Rows at even steps through the total weight, so a heavy row may recur and one of no weight never occurs."""
    running = np.cumsum(weights)
    return np.searchsorted(running, (np.arange(count) + 0.5) * (running[-1] / count)).clip(max=len(weights) - 1)


def shards(n_rows: int, work: float, n_sums: int) -> list[slice]:
    """Ranges of whole chunks, each worth a thread and its own `n_sums` partial sums; larger once there are four."""
    worthwhile = work / max(_WORK_OF_A_SHARD, 8 * n_sums)
    count = min(worthwhile, 4 + worthwhile / 8, _MOST_SHARDS, max(2, _MOST_PARTIAL_SUMS / n_sums))
    count = 2 ** int(math.log2(max(1, count)))  # which most numbers of threads share evenly
    return blocks(n_rows, round_up(-(-n_rows // count), CHUNK))


class Design:
    """Coefficients are matrices with a row for each output, and the intercept in the last of `width` columns."""

    def __init__(self, X: Any, shift: Array, has_intercept: bool, n_threads: int) -> None:
        self.X, self.shift, self.has_intercept, self.n_threads = X, shift, has_intercept, n_threads
        self.n_rows, self.n_columns = X.shape
        self.width = self.n_columns + 1
        self.is_sparse = not isinstance(X, np.ndarray)
        if self.is_sparse:
            values = X.data - shift[X.indices] if shift.any() else X.data
            stored = values, X.indptr.astype(np.int64, copy=False), X.indices.astype(np.int32, copy=False)
        else:
            stored = X.reshape(-1), np.empty(0, np.int64), np.empty(0, np.int32)
        self.rows = Rows(*stored, padded(np.append(shift, 0)), float(has_intercept), self.n_rows, self.n_columns)
        self.n_values = len(self.rows.values) + self.n_rows

    @classmethod
    def of(cls, X: Any, weights: Array | None, has_intercept: bool, n_threads: int) -> "Design":
        """From a C-ordered or CSR matrix, which is not copied. Rows of no weight here must have none in any sum."""
        shift = _typical_values(X, weights) if has_intercept else np.zeros(X.shape[1])
        return cls(X, shift, has_intercept, n_threads)

    def of_columns(self, columns: NDArray[np.intp]) -> "Design":
        """The design of some columns of X, given in order, and the intercept."""
        if len(columns) == self.n_columns:
            return self
        X = self.X[:, columns] if self.is_sparse else self.X.take(columns, axis=1)
        return Design(X, self.shift[columns], self.has_intercept, self.n_threads)

    def dense_rows(self, block: slice) -> Array:
        """Some rows of X itself."""
        return np.ascontiguousarray(self.X[block].toarray() if self.is_sparse else self.X[block], np.float64)

    def unshifted(self, coefficients: Array) -> Array:
        """The coefficients that give the same scores on [X, 1]."""
        return np.column_stack([coefficients[:, :-1], coefficients[:, -1] - coefficients[:, :-1] @ self.shift])

    def shifted(self, coefficients: Array) -> Array:
        """The inverse of `unshifted`."""
        return np.column_stack([coefficients[:, :-1], coefficients[:, -1] + coefficients[:, :-1] @ self.shift])

    def sweep(self, sweep_shard: Callable[..., float], coefficients: Array, *per_row: Any) -> tuple[float, Array]:
        """Total what a kernel such as `_sweep_residuals` returns, and what it adds to its sums, over all rows."""
        factors = padded(coefficients)
        unpacks = not self.is_sparse and (len(factors) > 1 or self.n_columns < FEWEST_COLUMNS_IN_PLACE)

        def run(shard: slice) -> tuple[float, Array]:
            sums = aligned_zeros(factors.shape, np.float64)
            chunk = aligned_zeros((CHUNK * unpacks, factors.shape[1]), np.float64)
            scratch = Scratch(chunk, aligned_zeros((len(factors), CHUNK), np.float64))
            return sweep_shard(self.rows, shard.start, shard.stop, factors, scratch, sums, *per_row), sums

        parts = parallel_map(run, shards(self.n_rows, self.n_values * len(factors), factors.size), self.n_threads)
        return sum(total for total, _ in parts), np.asarray(sum(sums for _, sums in parts))[:, : self.width]

    def scores(self, coefficients: Array) -> Array:
        """a·β for each row and one output's coefficients, as long as `padded` values."""
        self.sweep(_sweep_scores, coefficients[None], scores := padded(np.zeros(self.n_rows)))
        if not np.isfinite(scores).all():
            raise FloatingPointError
        return scores

    def residual_sums(self, coefficients: Array, weights: Array, targets: Array) -> tuple[float, Array]:
        """Σ w r² and Σ w r a for one output's residuals r = y - a·β. Weights and targets are `padded`."""
        return self.sweep(_sweep_residuals, coefficients, weights, targets)

    def gram_times(self, vector: Array, weights: Array) -> Array:
        """Σ w a aᵀ times one output's coefficients. The weights are `padded`."""
        return -self.sweep(_sweep_residuals, vector, weights, np.empty(0))[1]

    def moments(self, weights: Array) -> Array:
        """Σ w a and Σ w a², as two rows."""
        return self.sweep(_sweep_moments, np.zeros((2, self.width)), weights)[1]


def _typical_values(X: Any, weights: Array | None) -> Array:
    """Medians of a few rows. Being values of the column, they make a constant column exactly zero."""
    n_rows, n_columns = X.shape
    evenly = np.arange(_ROWS_FOR_SHIFT) * n_rows // _ROWS_FOR_SHIFT
    sample = X[evenly if weights is None else spread_sample(weights, _ROWS_FOR_SHIFT)]
    if isinstance(X, np.ndarray):
        return np.sort(sample, axis=0)[_ROWS_FOR_SHIFT // 2].astype(np.float64)
    # Only a column stored in every row that counts can be shifted and stay sparse, and only it can lie far from zero.
    shift = np.zeros(n_columns)
    if np.bincount(sample.indices, minlength=1).max() == _ROWS_FOR_SHIFT:
        counted = X if weights is None or weights.all() else X[weights > 0]
        full = np.flatnonzero(np.bincount(counted.indices) == counted.shape[0])
        shift[full] = np.sort(sample[:, full].toarray(), axis=0)[_ROWS_FOR_SHIFT // 2]
    return shift


@kernel
def _sweep_residuals(
    rows: Rows,
    start: int,
    stop: int,
    coefficients: Float64Matrix,
    scratch: Scratch,
    sums: Float64Matrix,
    weights: Float64s,
    targets: Float64s,
) -> float:
    """Returns Σ w r² over these rows, and adds Σ w r a to `sums`. Empty `targets` stand for zeros."""
    squares = zeros = simd.splat(0.0, CHUNK)
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, coefficients, scratch)
        wanted = simd.load(targets, first, CHUNK) if len(targets) else zeros
        residuals = wanted - simd.load(scratch.scores[0], 0, CHUNK)
        weighted = residuals * simd.load(weights, first, CHUNK)
        squares += weighted * residuals
        simd.store(scratch.scores[0], 0, weighted)
        add_chunk(rows, first, scratch, sums)
    return simd.total(squares)


@kernel
def _sweep_scores(
    rows: Rows, start: int, stop: int, point: Float64Matrix, scratch: Scratch, _unused: Float64Matrix, scores: Float64s
) -> float:
    """Overwrites the `scores` of these rows, and sums nothing."""
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, point, scratch)
        simd.store(scores, first, simd.load(scratch.scores[0], 0, CHUNK))
    return 0.0


@kernel
def _sweep_moments(
    rows: Rows, start: int, stop: int, _unused: Float64Matrix, scratch: Scratch, sums: Float64Matrix, weights: Float64s
) -> float:
    """Adds Σ w a and Σ w a² over these rows to the two rows of `sums`."""
    for row in range(start, stop):
        weight = weights[row]
        if len(rows.starts):
            sums[0, rows.n_columns] += weight * rows.constant
            sums[1, rows.n_columns] += weight * rows.constant
            for at in range(rows.starts[row], rows.starts[row + 1]):
                sums[0, rows.columns[at]] += weight * rows.values[at]
                sums[1, rows.columns[at]] += weight * rows.values[at] * rows.values[at]
            continue
        unpack_row(rows, row, row + CHUNK, scratch.chunk[0])
        for column in range(0, sums.shape[1], LANES):
            cells = simd.load(scratch.chunk[0], column, LANES)
            simd.store(sums[0], column, simd.load(sums[0], column, LANES) + cells * weight)
            simd.store(sums[1], column, simd.load(sums[1], column, LANES) + cells * weight * cells)
    return 0.0
