"""What it costs to put many rows with each of some centres.

A tile holds a few dozen rows transposed, a row to a SIMD lane, and meets two centres at a time in registers. Costs come
from differences and not from products, so float32 is enough however far the rows are from the origin. A lane's
arithmetic is its own, so no cost depends on the batch or on the threads.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import FloatMatrix, Floats, Int32s, Int64s, aligned_empty, on_stack
from fivefold.core.threads import blocks, parallel_map

BYTES = 128  # of one column of a tile. AVX-512 has room for more, but k-means then skips fewer centres
MOST_LANES = BYTES // 4
RUN = 64  # columns of a tile that stay in the nearest cache

_WORK_OF_A_THREAD = 2**22  # multiplications: several times the cost of starting one
_WORK_OF_A_CALL = 2**28  # after which Ctrl-C gets its turn


class Measure(NamedTuple):
    """Σ (x − c)² or Σ |x − c| over the first columns, plus `mismatch` for each later column that differs."""

    absolute: bool
    n_numbers: int
    mismatch: float = 0.0


def lanes_of(X: Any) -> int:
    return int(BYTES // X.dtype.itemsize)


def empty_tiles(X: Any, n_rows: int) -> NDArray[np.floating]:
    return aligned_empty((-(-n_rows // lanes_of(X)), X.shape[1] * lanes_of(X)), X.dtype)


def threads_for(work: int, n_threads: int) -> int:
    return max(1, min(n_threads, work // _WORK_OF_A_THREAD))


def for_blocks(function: Any, n_rows: int, work: int, n_threads: int) -> list[Any]:
    """Call it on slices of rows that start where tiles do. How many there are depends on the threads."""
    n_threads = threads_for(work, n_threads)
    n_parts = max(4 * n_threads if n_threads > 1 else 1, work // _WORK_OF_A_CALL)
    return parallel_map(function, blocks(n_rows, (1 + n_rows // (n_parts * MOST_LANES)) * MOST_LANES), n_threads)


def tiled(X: NDArray[np.floating], n_threads: int) -> NDArray[np.floating]:
    tiles = empty_tiles(X, len(X))
    for_blocks(lambda rows: _pack_tiles(X, rows.start, rows.stop, tiles), len(X), 8 * X.size, n_threads)
    return tiles


def costs_of(X: NDArray[np.floating], centres: NDArray[np.floating], measure: Measure, n_threads: int) -> NDArray[Any]:
    """(rows, centres), in the type of both."""
    out = np.empty((len(X), len(centres)), X.dtype)

    def fill(rows: slice) -> None:
        _write_costs(X[rows], centres, measure, Scratch.of(X, centres), out[rows])

    for_blocks(fill, len(X), X.size * (8 + len(centres)), n_threads)
    return out


class Nearest(NamedTuple):
    labels: Int32s  # of centres that tie, the first
    costs: Floats


def nearest(X: NDArray[np.floating], centres: NDArray[np.floating], measure: Measure, n_threads: int) -> Nearest:
    padded = len(X) + MOST_LANES
    found = Nearest(np.empty(padded, np.int32), np.empty(padded, X.dtype))

    def fill(rows: slice) -> None:
        _write_nearest(X, rows.start, rows.stop, centres, measure, Scratch.of(X, centres), found)

    for_blocks(fill, len(X), X.size * (8 + len(centres)), n_threads)
    return Nearest(found.labels[: len(X)], found.costs[: len(X)])


class Scratch(NamedTuple):
    tile: Floats
    chosen: Int32s  # centres; at first, all
    costs: FloatMatrix  # (chosen centres and one more, lanes)

    @classmethod
    def of(cls, X: Any, centres: Any) -> "Scratch":
        costs = aligned_empty((len(centres) + 1, lanes_of(X)), X.dtype)
        return cls(empty_tiles(X, 1)[0], np.arange(len(centres), dtype=np.int32), costs)


@subkernel
def pack(X: FloatMatrix, order: Int64s, first: int, tile: Floats) -> None:
    """Fill a tile with the rows from `first` on, in `order` if it has any. The last row fills any lanes left."""
    lanes, last = simd.lanes_in(tile, BYTES), len(X) - 1
    for start in range(0, X.shape[1], RUN):
        stop = min(start + RUN, X.shape[1])
        for lane in range(lanes):
            row = min(first + lane, last)
            if len(order):
                row, upcoming = order[row], X[order[min(row + lanes, last)]]
                simd.prefetch(upcoming, start)
                simd.prefetch(upcoming, stop - 1)
            cells = X[row]
            for column in range(start, stop):
                tile[column * lanes + lane] = cells[column]


@inline
def pack_in_order(X: Any, first: int, tile: Any) -> None:
    pack(X, on_stack(1, np.int64)[:0], first, tile)


@kernel
def _pack_tiles(X: FloatMatrix, start: int, stop: int, tiles: FloatMatrix) -> None:
    lanes = simd.lanes_in(X, BYTES)
    for first in range(start, stop, lanes):
        pack_in_order(X, first, tiles[first // lanes])


@subkernel
def measure_tile(tile: Floats, centres: FloatMatrix, chosen: Int32s, measure: Measure, costs: FloatMatrix) -> None:
    """Write a row of `costs` for each chosen centre. The row after them may be overwritten."""
    lanes, zeros = simd.lanes_in(tile, BYTES), simd.filling(tile, 0, BYTES)
    for place in range(0, len(chosen), 2):
        first, second = centres[chosen[place]], centres[chosen[min(place + 1, len(chosen) - 1)]]
        a = b = zeros
        if measure.absolute:
            for column in range(measure.n_numbers):
                cells = simd.load(tile, column * lanes, lanes)
                p, q = cells - first[column], cells - second[column]
                a, b = a + max(p, 0.0 - p), b + max(q, 0.0 - q)
        else:
            for column in range(measure.n_numbers):
                cells = simd.load(tile, column * lanes, lanes)
                p, q = cells - first[column], cells - second[column]
                a, b = simd.multiply_add(p, p, a), simd.multiply_add(q, q, b)
        for column in range(measure.n_numbers, len(first)):
            cells = simd.load(tile, column * lanes, lanes)
            a += simd.where(cells != first[column], measure.mismatch, zeros)
            b += simd.where(cells != second[column], measure.mismatch, zeros)
        simd.store(costs[place], 0, a)
        simd.store(costs[place + 1], 0, b)


@inline
def cheapest(costs: Any, chosen: Any) -> Any:
    """For each lane, the least of its costs at the chosen centres, and the first of them that has it."""
    best, labels = simd.filling(costs, math.inf, BYTES), simd.filling(costs, chosen[0], BYTES)
    for place in range(len(chosen)):
        own = simd.load(costs[place], 0, simd.lanes_in(costs, BYTES))
        best, labels = min(own, best), simd.where(own < best, chosen[place], labels)
    return best, simd.convert(labels, np.int32)


@kernel
def _write_nearest(
    X: FloatMatrix, start: int, stop: int, centres: FloatMatrix, measure: Measure, scratch: Scratch, found: Nearest
) -> None:
    lanes = simd.lanes_in(X, BYTES)
    for first in range(start, stop, lanes):
        pack_in_order(X, first, scratch.tile)
        measure_tile(scratch.tile, centres, scratch.chosen, measure, scratch.costs)
        best, labels = cheapest(scratch.costs, scratch.chosen)
        simd.store(found.costs, first, best)
        simd.store(found.labels, first, labels)


@kernel
def _write_costs(X: FloatMatrix, centres: FloatMatrix, measure: Measure, scratch: Scratch, out: FloatMatrix) -> None:
    lanes = simd.lanes_in(X, BYTES)
    for first in range(0, len(X), lanes):
        pack_in_order(X, first, scratch.tile)
        measure_tile(scratch.tile, centres, scratch.chosen, measure, scratch.costs)
        for lane in range(min(lanes, len(X) - first)):
            for centre in range(len(centres)):
                out[first + lane, centre] = scratch.costs[centre, lane]
