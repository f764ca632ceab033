"""The weighted Gram matrix Σ w a aᵀ of a design: n p² / 2 multiplications if dense, Σ nnz(row)² / 2 if sparse.

The dense kernel is a matrix product in the manner of Goto and van de Geijn (2008): rows are packed into narrow panels
that fit the nearest cache, and a tile of sums stays in registers. Unlike BLAS it shifts, weights and widens the rows
as it packs them, so X is read once and never copied. Each sum runs over the rows in order, whatever the vector width.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64Matrix, Float64s, Int64s, aligned_zeros
from fivefold.core.threads import parallel_map
from fivefold.engines.linear.design import Array, Design, round_up, shards
from fivefold.engines.linear.rows import Rows, unpack_row

# A tile is 4 by 3 vectors: twelve sums and four operands fill AVX2's sixteen registers.
_VECTOR = 8 if simd.HAS_AVX512 else 4
_PANEL = 3 * _VECTOR
_TILE = 4
_BLOCK = 64  # rows packed at once
_SPEED_OF_TILES = 4  # multiplications in the time that a plain pass takes for one


def gram_cost(design: Design, n_rows: int) -> float:
    """Roughly the time of `gram` on so many rows, in the multiplications of a plain pass."""
    if design.is_sparse:
        return float(np.square(np.diff(design.rows.starts) + 1.0).mean()) * n_rows / 2
    return n_rows * design.width**2 / (2 * _SPEED_OF_TILES)


def gram(
    design: Design, weights: Array | None, extra: Array | None = None, chosen: NDArray[np.int64] | None = None
) -> Array:
    """The Gram matrix of [A, extra]. With `chosen`, of those rows only, and `weights` has one for each of them."""
    n_rows = design.n_rows if chosen is None else len(chosen)
    extra = np.empty((design.n_rows, 0)) if extra is None else np.ascontiguousarray(extra)
    width = design.width + extra.shape[1]
    side = round_up(width, _PANEL)
    per_row = np.empty(0, np.int64) if chosen is None else chosen, np.empty(0) if weights is None else weights, extra

    def run(shard: slice) -> Array:
        sums = aligned_zeros((side, side), np.float64)
        if design.is_sparse:
            _add_sparse(design.rows, shard.start, shard.stop, *per_row, sums)
        else:
            line = aligned_zeros(side, np.float64)
            panels = aligned_zeros((side // _PANEL, _BLOCK * _PANEL), np.float64)
            _add_dense(design.rows, shard.start, shard.stop, *per_row, line, panels, sums)
        return sums

    parts = parallel_map(run, shards(n_rows, gram_cost(design, n_rows), width**2), design.n_threads)
    lower = np.asarray(sum(parts))[:width, :width]
    return np.where(np.tri(width, dtype=bool), lower, lower.T)


@inline
def _load_three(values: Any, at: Any) -> Any:
    return (
        simd.load(values, at, _VECTOR),
        simd.load(values, at + _VECTOR, _VECTOR),
        simd.load(values, at + 2 * _VECTOR, _VECTOR),
    )


@inline
def _multiply_add_three(vectors: Any, factor: Any, sums: Any) -> Any:
    return (
        simd.multiply_add(vectors[0], factor, sums[0]),
        simd.multiply_add(vectors[1], factor, sums[1]),
        simd.multiply_add(vectors[2], factor, sums[2]),
    )


@inline
def _store_three(values: Any, at: Any, vectors: Any) -> None:
    simd.store(values, at, vectors[0])
    simd.store(values, at + _VECTOR, vectors[1])
    simd.store(values, at + 2 * _VECTOR, vectors[2])


@subkernel
def _add_panels(panels: Float64Matrix, n_rows: int, width: int, sums: Float64Matrix) -> None:
    """Add the products of packed rows to every tile of `sums` that reaches the lower triangle."""
    for left in range(0, width, _PANEL):
        across = panels[left // _PANEL]
        for top in range(left, width, _TILE):
            down = panels[top // _PANEL][top % _PANEL :]
            a, b = _load_three(sums[top], left), _load_three(sums[top + 1], left)
            c, d = _load_three(sums[top + 2], left), _load_three(sums[top + 3], left)
            for at in range(0, n_rows * _PANEL, _PANEL):
                cells = _load_three(across, at)
                a = _multiply_add_three(cells, down[at], a)
                b = _multiply_add_three(cells, down[at + 1], b)
                c = _multiply_add_three(cells, down[at + 2], c)
                d = _multiply_add_three(cells, down[at + 3], d)
            _store_three(sums[top], left, a)
            _store_three(sums[top + 1], left, b)
            _store_three(sums[top + 2], left, c)
            _store_three(sums[top + 3], left, d)


@kernel
def _add_dense(
    rows: Rows,
    start: int,
    stop: int,
    chosen: Int64s,
    weights: Float64s,
    extra: Float64Matrix,
    line: Float64s,
    panels: Float64Matrix,
    sums: Float64Matrix,
) -> None:
    """Empty `chosen` stands for all rows, and empty `weights` for ones. Overwrites `line` and `panels`."""
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        for offset in range(count):
            index = first + offset
            row, upcoming = index, min(index + 4, stop - 1)
            if len(chosen):
                row, upcoming = chosen[row], chosen[upcoming]
            unpack_row(rows, row, upcoming, line)
            for column in range(extra.shape[1]):
                line[rows.n_columns + 1 + column] = extra[row, column]
            root = np.sqrt(weights[index]) if len(weights) else 1.0
            for panel in range(len(panels)):
                a, b, c = _load_three(line, panel * _PANEL)
                _store_three(panels[panel], offset * _PANEL, (a * root, b * root, c * root))
        _add_panels(panels, count, rows.n_columns + 1 + extra.shape[1], sums)


@kernel
def _add_sparse(
    rows: Rows, start: int, stop: int, chosen: Int64s, weights: Float64s, extra: Float64Matrix, sums: Float64Matrix
) -> None:
    """As `_add_dense`. A row's columns are in order, so the products land in the lower triangle."""
    intercept = rows.n_columns
    for index in range(start, stop):
        row = chosen[index] if len(chosen) else index
        weight = weights[index] if len(weights) else 1.0
        first, last = rows.starts[row], rows.starts[row + 1]
        for at in range(first, last):
            factor, line = weight * rows.values[at], sums[rows.columns[at]]
            for other in range(first, at + 1):
                line[rows.columns[other]] += factor * rows.values[other]
        for column in range(-1, extra.shape[1]):
            factor, line = weight * (rows.constant if column < 0 else extra[row, column]), sums[intercept + 1 + column]
            for at in range(first, last):
                line[rows.columns[at]] += factor * rows.values[at]
            line[intercept] += factor * rows.constant
            for other in range(column + 1):
                line[intercept + 1 + other] += factor * extra[row, other]
