"""`Design.residual_sums` for a wide dense X and coefficients that are mostly zero.

A residual needs only the columns in use, so rows are not unpacked and X streams through once, as fast as memory allows.
"""

from typing import Any

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s, Int64s
from fivefold.engines.linear.design import Array, Design
from fivefold.engines.linear.rows import LANES, Rows, Scratch

_FEWEST_COLUMNS = 500  # with fewer, unpacked rows stay in the nearest cache and cost little


def residual_sums(design: Design, coefficients: Array, weights: Array, targets: Array) -> tuple[float, Array]:
    if design.is_sparse or design.n_columns < _FEWEST_COLUMNS:
        return design.residual_sums(coefficients, weights, targets)
    return design.sweep(_sweep_pairs_of_rows, coefficients, np.flatnonzero(coefficients[0, :-1]), weights, targets)


@inline
def _shifted(cells: Any, shift: Float64s, at: int) -> Any:
    return simd.convert(simd.load(cells, at, LANES), np.float64) - simd.load(shift, at, LANES)


@kernel
def _sweep_pairs_of_rows(
    rows: Rows,
    start: int,
    stop: int,
    coefficients: Float64Matrix,
    _unused: Scratch,
    sums: Float64Matrix,
    used: Int64s,
    weights: Float64s,
    targets: Float64s,
) -> float:
    """An odd last row is paired with itself, at the padding's weight of zero."""
    width, shift, slopes, out, squares = rows.n_columns, rows.shift, coefficients[0], sums[0], 0.0
    for row in range(start, stop, 2):
        upper, lower = rows.values[row * width :], rows.values[min(row + 1, stop - 1) * width :]
        first, second = targets[row] - rows.constant * slopes[width], targets[row + 1] - rows.constant * slopes[width]
        for place in range(len(used)):
            column = used[place]
            first -= (upper[column] - shift[column]) * slopes[column]
            second -= (lower[column] - shift[column]) * slopes[column]
        squares += weights[row] * first * first + weights[row + 1] * second * second
        first, second = weights[row] * first, weights[row + 1] * second
        for at in range(0, width - LANES + 1, LANES):
            simd.prefetch(upper, 2 * width + at)
            simd.prefetch(upper, 3 * width + at)
            total = simd.multiply_add(_shifted(upper, shift, at), first, simd.load(out, at, LANES))
            simd.store(out, at, simd.multiply_add(_shifted(lower, shift, at), second, total))
        for column in range(width - width % LANES, width):
            out[column] += (upper[column] - shift[column]) * first + (lower[column] - shift[column]) * second
        out[width] += rows.constant * (first + second)
    return squares
