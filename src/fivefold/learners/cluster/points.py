"""The rows to cluster, dense or sparse, with what the starts and the rounds ask of them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Floats, Int32s
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial import tiles
from fivefold.engines.spatial.tiles import BYTES, MOST_LANES, Measure, Nearest, Scratch, measure_tile

Array = NDArray[Any]

_MOST_SHARDS, _CELLS_OF_A_SHARD = 32, 2**18
_SPARSE_COSTS_AT_ONCE = 2**18


class Sums(NamedTuple):
    """For each cluster, of its rows' weighted offsets from an anchor near them, which keeps their digits."""

    offsets: Float64Matrix
    weights: Float64s
    counts: Float64s  # of rows that have weight: unlike `weights`, exact when rows come and go
    squares: Float64s

    @classmethod
    def zeros(cls, anchors: Array) -> "Sums":
        return cls(np.zeros(anchors.shape), *np.zeros((3, len(anchors))))

    def plus(self, *others: "Sums") -> "Sums":
        return Sums(*(sum(parts[1:], parts[0]) for parts in zip(self, *others, strict=True)))

    def means(self, anchors: Array) -> Array:
        """An empty cluster stays at its anchor."""
        return anchors + self.offsets / np.where((self.counts > 0) & (self.weights > 0), self.weights, np.inf)[:, None]


class DensePoints:
    def __init__(self, X: Any, weights: Array | None, measure: Measure, n_threads: int) -> None:
        self.X, self.measure, self.n_threads = X, measure, n_threads
        self.is_weighted, self.weights = weights is not None, np.ones(X.shape[0]) if weights is None else weights

    def subset(self, rows: Array) -> "DensePoints":
        return type(self)(self.X[rows], self.weights[rows] if self.is_weighted else None, self.measure, self.n_threads)

    def rows(self, numbers: Any) -> Array:
        return self.X[numbers]

    def nearest(self, centres: Array) -> Nearest:
        return tiles.nearest(self.X, centres, self.measure, self.n_threads)

    def costs(self, centres: Array) -> Array:
        return tiles.costs_of(self.X, centres, self.measure, self.n_threads)

    def error(self, costs: Array) -> float:
        return float(np.einsum("i,i", self.weights, costs))  # BLAS would round by its threads

    def shards(self, n_clusters: int) -> list[slice]:
        """The same for any threads, and long enough that each can afford its own sums."""
        size = max(_CELLS_OF_A_SHARD // self.X.shape[1], len(self.X) // _MOST_SHARDS, 16 * n_clusters)
        return blocks(len(self.X), (1 + size // MOST_LANES) * MOST_LANES)

    def sums(self, labels: Array, anchors: Array) -> Sums:
        """Of as many of the first columns as `anchors` has."""

        def of_shard(rows: slice) -> Sums:
            _add_rows(self.X[rows], self.weights[rows], labels[rows], anchors, sums := Sums.zeros(anchors))
            return sums

        n_threads = tiles.threads_for(8 * self.X.size, self.n_threads)
        return Sums.plus(*parallel_map(of_shard, self.shards(len(anchors)), n_threads))

    def lowered(self, candidates: Array, so_far: Array | None) -> tuple[Array, Array]:
        """For each candidate, the rows' weighted costs if it became one more centre; and their sums by groups of rows.

        Both may go on past the last row, with zeros.
        """
        packed, weights = self._for_starts
        so_far = np.where(weights > 0, np.inf, weights) if so_far is None else so_far
        out, totals = np.empty((len(candidates), len(weights)), self.X.dtype), np.empty((len(candidates), len(packed)))

        def fill(rows: slice) -> None:
            scratch = Scratch.of(self.X, candidates)
            _lower(packed, rows.start, rows.stop, weights, so_far, candidates, self.measure, scratch, out, totals)

        tiles.for_blocks(fill, len(self.X), self.X.size * (2 + len(candidates)), self.n_threads)
        return out, totals

    @cached_property
    def _for_starts(self) -> tuple[Array, Array]:
        padding = -len(self.X) % tiles.lanes_of(self.X)
        weights = np.pad(self.weights / self.weights.max(), (0, padding)).astype(self.X.dtype)
        return tiles.tiled(self.X, self.n_threads), weights


class SparsePoints(DensePoints):
    """CSR rows of float64, with squared distances from products: ‖x‖² − 2 x·c + ‖c‖²."""

    def rows(self, numbers: Any) -> Array:
        return self.X[numbers].toarray()

    def nearest(self, centres: Array) -> Nearest:
        parts = self._by_blocks(centres, lambda costs: (costs.argmin(axis=1).astype(np.int32), costs.min(axis=1)))
        labels, costs = map(np.concatenate, zip(*parts, strict=True))
        return Nearest(labels, costs)

    def costs(self, centres: Array) -> Array:
        return np.concatenate(self._by_blocks(centres, lambda costs: costs))

    def sums(self, labels: Array, anchors: Array) -> Sums:
        X, k, anchors = self._shifted, len(anchors), anchors - self._shift
        count: Any = np.bincount  # whose stubs do not know that weights give floats
        lengths, weights = np.diff(X.indptr), count(labels, self.weights, k)
        cells = (labels.astype(np.int64) * X.shape[1]).repeat(lengths) + X.indices
        totals = count(cells, X.data * self.weights.repeat(lengths), anchors.size).reshape(anchors.shape)
        squares = count(labels, self.weights * self._squares, k)
        squares = squares + np.einsum("ij,ij->i", anchors, weights[:, None] * anchors - 2 * totals)
        return Sums(totals - weights[:, None] * anchors, weights, count(labels, self.weights > 0, k), squares)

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
    def _squares(self) -> Array:
        return self._shifted.power(2).sum(axis=1)

    def _by_blocks(self, centres: Array, finish: Any) -> list[Any]:
        X, centres = self._shifted, centres - self._shift
        columns, own, squares = np.ascontiguousarray(-2 * centres.T), np.square(centres).sum(axis=1), self._squares
        pieces = blocks(len(squares), 1 + _SPARSE_COSTS_AT_ONCE // len(centres))

        def of_block(rows: slice) -> Any:
            costs = (X if len(pieces) == 1 else X[rows]) @ columns + own
            costs += squares[rows, None]
            return finish(np.where(costs > 1e-14 * squares[rows, None], costs, 0))  # less is rounding

        return parallel_map(of_block, pieces, self.n_threads)


def points_of(X: Any, weights: Array | None, measure: Measure, n_threads: int) -> DensePoints:
    if isinstance(X, np.ndarray):
        return DensePoints(X, weights, measure, n_threads)
    return SparsePoints(X.astype(np.float64, copy=False), weights, measure, n_threads)


@kernel
def _add_rows(X: FloatMatrix, weights: Float64s, labels: Int32s, anchors: Float64Matrix, sums: Sums) -> None:
    width = anchors.shape[1]
    whole = width - width % 4
    for row in range(len(X)):
        label, weight, cells = labels[row], weights[row], X[row]
        anchor, offsets, squares = anchors[label], sums.offsets[label], simd.splat(0.0, 4)
        for column in range(0, whole, 4):
            four = simd.convert(simd.load(cells, column, 4), np.float64) - simd.load(anchor, column, 4)
            simd.store(offsets, column, simd.load(offsets, column, 4) + four * weight)
            squares += four * four
        square = simd.total(squares)
        for column in range(whole, width):
            offset = cells[column] - anchor[column]
            offsets[column] += offset * weight
            square += offset * offset
        sums.weights[label] += weight
        sums.counts[label] += weight > 0
        sums.squares[label] += weight * square


@kernel
def _lower(
    packed: FloatMatrix,
    start: int,
    stop: int,
    weights: Floats,
    so_far: Floats,
    candidates: FloatMatrix,
    measure: Measure,
    scratch: Scratch,
    out: FloatMatrix,
    totals: Float64Matrix,
) -> None:
    lanes = simd.lanes_in(packed, BYTES)
    for first in range(start, stop, lanes):
        measure_tile(packed[first // lanes], candidates, scratch.chosen, measure, scratch.costs)
        own_weights, before = simd.load(weights, first, lanes), simd.load(so_far, first, lanes)
        for place in range(len(candidates)):
            after = min(simd.load(scratch.costs[place], 0, lanes) * own_weights, before)
            simd.store(out[place], first, after)
            totals[place, first // lanes] = simd.total(after)
