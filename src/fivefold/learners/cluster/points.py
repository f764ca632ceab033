"""The rows to cluster, with what the starts and the rounds ask of them."""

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

_MOST_SHARDS, _CELLS_OF_A_SHARD = 16, 2**18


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

    def variance(self) -> float:
        """The mean of the columns' variances, where there is one cluster."""
        mean_square = self.squares[0] / self.weights[0] - np.square(self.offsets / self.weights[0]).sum()
        return max(0.0, float(mean_square)) / self.offsets.size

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
        size = max(_CELLS_OF_A_SHARD // self.X.shape[1], len(self.X) // _MOST_SHARDS, 32 * n_clusters)
        count = max(1, len(self.X) // (2 * size) * 2)  # even, and of one length, for threads to share
        return blocks(len(self.X), (1 + len(self.X) // (count * MOST_LANES)) * MOST_LANES)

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
