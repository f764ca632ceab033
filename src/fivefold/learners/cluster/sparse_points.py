"""Sparse rows to cluster."""

from functools import cached_property
from typing import Any

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32s, aligned_zeros
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial.distances import SparseLines
from fivefold.engines.spatial.tiles import Measure, Nearest, threads_for
from fivefold.learners.cluster.points import Array, DensePoints, Sums

_LANES = 8
_COSTS_AT_ONCE = 2**16


class SparsePoints(DensePoints):
    """CSR rows of float64, with squared distances from products: ‖x‖² − 2 x·c + ‖c‖²."""

    def rows(self, numbers: Any) -> Array:
        return self.X[numbers].toarray()

    def nearest(self, centres: Array) -> Nearest:
        def least(costs: Array) -> tuple[Array, Array]:
            labels, lowest = np.empty(len(costs), np.int32), np.empty(len(costs))
            _write_least(costs, len(centres), labels, lowest)
            return labels, lowest

        labels, costs = map(np.concatenate, zip(*self._by_blocks(centres, least), strict=True))
        return Nearest(labels, costs)

    def costs(self, centres: Array) -> Array:
        return np.concatenate(self._by_blocks(centres, lambda costs: costs[:, : len(centres)]))

    def sums(self, labels: Array, anchors: Array) -> Sums:
        k, anchors = len(anchors), np.subtract(anchors, self._shift, order="C")
        count: Any = np.bincount  # whose stubs do not know that weights give floats
        weights = count(labels, self.weights, k)
        _add_cells(self._lines, self.weights, labels, totals := np.zeros(anchors.shape))
        squares = count(labels, self.weights * self._squares, k)
        _take_from(anchors, sums := Sums(totals, weights, count(labels, self.weights > 0, k), squares))
        return sums

    def lowered(self, candidates: Array, so_far: Array | None) -> tuple[Array, Array]:
        out = np.minimum(self.costs(candidates).T * self.weights, np.inf if so_far is None else so_far)
        out = np.ascontiguousarray(out)
        return out, out

    @cached_property
    def _shift(self) -> Array:
        """The mean of each column that has no zeros. Such a one may lie far out, where the products would cancel."""
        n_rows, width = self.X.shape
        return np.where(np.bincount(self.X.indices, minlength=width) == n_rows, self.X.sum(axis=0) / n_rows, 0)

    @cached_property
    def _shifted(self) -> Any:
        X = self.X
        return type(X)((X.data - self._shift[X.indices], X.indices, X.indptr), X.shape) if self._shift.any() else X

    @cached_property
    def _lines(self) -> SparseLines:
        return SparseLines.of(self._shifted)

    @cached_property
    def _squares(self) -> Array:
        with np.errstate(over="ignore"):
            return self._shifted.power(2).sum(axis=1)

    def _by_blocks(self, centres: Array, finish: Any) -> list[Any]:
        k, centres = len(centres), centres - self._shift
        columns = aligned_zeros((centres.shape[1], k + -k % _LANES), np.float64)
        np.multiply(centres.T, -2, out=columns[:, :k])
        own, lines, squares = (
            np.pad(np.einsum("ij,ij->i", centres, centres), (0, -k % _LANES)),
            self._lines,
            self._squares,
        )

        def of_block(rows: slice) -> Any:
            costs = np.empty((rows.stop - rows.start, len(own)))
            _write_costs(lines, rows.start, squares, columns, own, costs)
            return finish(costs)

        n_threads = threads_for(len(lines.values) * len(own), self.n_threads)
        return parallel_map(of_block, blocks(len(squares), 1 + _COSTS_AT_ONCE // len(own)), n_threads)


def points_of(X: Any, weights: Array | None, measure: Measure, n_threads: int) -> DensePoints:
    if isinstance(X, np.ndarray):
        return DensePoints(X, weights, measure, n_threads)
    return SparsePoints(X.astype(np.float64, copy=False), weights, measure, n_threads)


@inline
def _add_cell(rows: Any, at: int, columns: Any, centre: int, total: Any) -> Any:
    return simd.multiply_add(simd.load(columns[rows.places[at]], centre, _LANES), rows.values[at], total)


@kernel
def _write_costs(
    rows: SparseLines, first: int, squares: Float64s, columns: Float64Matrix, own: Float64s, costs: Float64Matrix
) -> None:
    """Of the rows from `first` on. `columns` is -2 times the centres, transposed, and `own` their squared lengths."""
    for place in range(len(costs)):
        start, stop, square = rows.starts[first + place], rows.starts[first + place + 1], squares[first + place]
        lost = 0.0 if square < np.inf else np.inf  # stands for a cost that is only rounding, or has overflowed
        for centre in range(0, len(own), _LANES):
            cost = other = simd.splat(0.0, _LANES)  # two sums hide the latency of each
            for at in range(start, stop - 1, 2):
                cost, other = (
                    _add_cell(rows, at, columns, centre, cost),
                    _add_cell(rows, at + 1, columns, centre, other),
                )
            if (stop - start) % 2:
                cost = _add_cell(rows, stop - 1, columns, centre, cost)
            cost = cost + other + simd.load(own, centre, _LANES) + square
            simd.store(costs[place], centre, simd.where(cost > 1e-14 * square, cost, lost))


@kernel
def _write_least(costs: Float64Matrix, k: int, labels: Int32s, least: Float64s) -> None:
    for row in range(len(costs)):
        label, lowest = simd.widen(0), costs[row, 0]
        for centre in range(1, k):
            label, lowest = simd.where(costs[row, centre] < lowest, centre, label), min(lowest, costs[row, centre])
        labels[row], least[row] = label, lowest


@kernel
def _take_from(anchors: Float64Matrix, sums: Sums) -> None:
    """Turn sums about the origin into sums about the anchors."""
    for label in range(len(anchors)):
        anchor, offsets, weight, change = anchors[label], sums.offsets[label], sums.weights[label], 0.0
        for column in range(len(anchor)):
            change += anchor[column] * (weight * anchor[column] - 2 * offsets[column])
            offsets[column] -= weight * anchor[column]
        sums.squares[label] += change


@kernel
def _add_cells(rows: SparseLines, weights: Float64s, labels: Int32s, totals: Float64Matrix) -> None:
    for row in range(len(labels)):
        total, weight = totals[labels[row]], weights[row]
        for at in range(rows.starts[row], rows.starts[row + 1]):
            total[rows.places[at]] += weight * rows.values[at]
