"""Kernel values of rows that are mostly zeros, as in text.

The rows are listed by column, so a centre's products with all of them cost only the cells that they share. A squared
distance is ‖x‖² + ‖z‖² - 2 x·z, which loses digits far from the origin; `machine` makes such rows dense instead.
"""

from typing import Any

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial.distances import SparseLines
from fivefold.learners.svm.kernels import LANES, RBF, Array, Function, value_of

_FEWEST_ROWS_OF_A_THREAD = 512
_CENTRES_OF_A_CALL = 1024  # after which Ctrl-C gets its turn


class SparseRows:
    """As `kernels.Tiles`, for rows and centres in float64 CSR matrices. No result depends on batches or threads."""

    def __init__(self, function: Function, rows: Any, n_threads: int) -> None:
        self.function, self.n_threads, n_rows = function, n_threads, rows.shape[0]
        pieces = blocks(n_rows, max(_FEWEST_ROWS_OF_A_THREAD, -(-n_rows // n_threads)))
        self.parts = [_by_column(rows[piece] if len(pieces) > 1 else rows) for piece in pieces]

    def values(self, centres: Any) -> Array:
        """K, as (centres, rows)."""
        return self._run(centres, np.empty((0, 0)), centres.shape[0])

    def sums(self, centres: Any, coefficients: Array) -> Array:
        """`coefficients` @ K, as (outputs, rows)."""
        return self._run(centres, np.ascontiguousarray(coefficients), len(coefficients))

    def _run(self, centres: Any, coefficients: Array, n_outputs: int) -> Array:
        lines = SparseLines.of(centres)

        def run(part: tuple[SparseLines, Array]) -> Array:
            columns, squares = part
            products = np.zeros(len(squares) + -len(squares) % LANES)
            out = np.zeros((n_outputs, len(products)))
            for some in blocks(centres.shape[0], _CENTRES_OF_A_CALL):
                _add_sums(self.function, columns, squares, lines, some.start, some.stop, coefficients, products, out)
            return out[:, : len(squares)]

        return np.hstack(parallel_map(run, self.parts, self.n_threads))


def _by_column(rows: Any) -> tuple[SparseLines, Array]:
    """The columns, and each row's squared length."""
    squares = np.empty(rows.shape[0])
    _write_squares(SparseLines.of(rows), squares)
    return SparseLines.of(rows.tocsc()), squares


@inline
def _square(rows: SparseLines, row: int) -> float:
    total = 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.values[at] * rows.values[at]
    return total


@kernel
def _write_squares(rows: SparseLines, squares: Float64s) -> None:
    for row in range(len(squares)):
        squares[row] = _square(rows, row)


@kernel
def _add_sums(
    function: Function,
    columns: SparseLines,
    squares: Float64s,
    centres: SparseLines,
    start: int,
    stop: int,
    coefficients: Float64Matrix,
    products: Float64s,
    out: Float64Matrix,
) -> None:
    """Add some centres' part of `coefficients` @ K to `out`. Empty `coefficients` stand for the identity.

    `products` has a place for each row, in whole vectors, and is zero before and after.
    """
    for centre in range(start, stop):
        for cell in range(centres.starts[centre], centres.starts[centre + 1]):
            factor, column = centres.values[cell], centres.places[cell]
            for at in range(columns.starts[column], columns.starts[column + 1]):
                products[columns.places[at]] += factor * columns.values[at]
        own = _square(centres, centre)
        for at in range(0, len(products), LANES):
            measure = simd.load(products, at, LANES)
            simd.store(products, at, simd.splat(0.0, LANES))
            if function.kind == RBF:
                measure = max(simd.load_rest(squares, at, LANES) + own - 2.0 * measure, 0.0)
            value = value_of(function, measure)
            if len(coefficients) == 0:
                simd.store(out[centre], at, value)
            for output in range(len(coefficients)):
                total = simd.load(out[output], at, LANES)
                simd.store(out[output], at, simd.multiply_add(value, coefficients[output, centre], total))
