"""Columns of the RBF kernel in float32, kept once they are computed.

With many features a value costs far more to compute than to read. BLAS computes them, on fixed blocks of rows, so
they do not depend on the threads. When the room is full, no more are kept. If all fit and many have been asked for,
all are computed at once, which by symmetry costs what half of them would.
"""

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.single_precision import single_exp2
from fivefold.core.spans import Float32Matrix, Float32s, Float64Matrix, Float64s, Int64s
from fivefold.core.threads import blocks, pairs_of_blocks, parallel_map
from fivefold.learners.svm.kernels import Array

FEWEST_FEATURES = 96

_MOST_CELLS = 2**26
_ROWS_OF_A_BLOCK = 512
_SHARE_WORTH_ALL = 1 / 8
_LANES = 16


class KeptColumns:
    """Of `kernels.lifted` rows. Hold BLAS to one thread."""

    def __init__(self, rows: NDArray[np.float32], n_threads: int) -> None:
        self._rows, self._own, self._n_threads = rows[:, :-1], rows[:, -1].copy(), n_threads
        self._values = np.empty((min(len(rows), _MOST_CELLS // len(rows)), len(rows) + -len(rows) % _LANES), np.float32)
        self._places, self._n_kept = np.full(len(rows), -1), 0

    def keep(self, columns: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Compute those that there is room for, and say which are kept."""
        new = columns[self._places[columns] < 0][: len(self._values) - self._n_kept]
        all_fit = len(self._values) == len(self._rows)
        if all_fit and len(new) and self._n_kept + len(new) > _SHARE_WORTH_ALL * len(self._rows):
            self._keep_all()
        elif len(new):
            self._keep_more(new)
        return self._places[columns] >= 0

    def _keep_more(self, new: NDArray[np.intp]) -> None:
        centres, values = self._rows[new], self._values[self._n_kept : self._n_kept + len(new)]

        def compute(block: slice) -> None:
            products = centres @ self._rows[block].T
            _write_values(products, self._own[new], self._own[block], block.start, values)

        parallel_map(compute, blocks(len(self._rows), _ROWS_OF_A_BLOCK), self._n_threads)
        self._places[new], self._n_kept = self._n_kept + np.arange(len(new)), self._n_kept + len(new)

    def _keep_all(self) -> None:
        def compute(pair: tuple[slice, slice]) -> None:
            one, other = pair
            products = self._rows[one] @ self._rows[other].T
            _write_values(products, self._own[one], self._own[other], other.start, self._values[one])
            if one != other:
                self._values[other, one] = self._values[one, other].T

        parallel_map(compute, pairs_of_blocks(len(self._rows), _ROWS_OF_A_BLOCK), self._n_threads)
        self._places, self._n_kept = np.arange(len(self._rows)), len(self._rows)

    def block(self, columns: NDArray[np.intp]) -> Array:
        """Of kept columns with themselves."""
        _write_block(self._values, self._places[columns], columns, block := np.empty((len(columns), len(columns))))
        return block

    def sums(self, columns: NDArray[np.intp], coefficients: Array) -> Array:
        """`coefficients` @ K for every row, of kept columns."""
        _add_columns(self._values, self._places[columns], coefficients, sums := np.zeros(self._values.shape[1]))
        return sums


@kernel
def _write_values(
    products: Float32Matrix, of_centres: Float32s, of_rows: Float32s, first: int, out: Float32Matrix
) -> None:
    for centre in range(len(products)):
        for at in range(0, len(of_rows), _LANES):
            own = simd.load_rest(of_rows, at, _LANES) + of_centres[centre]
            simd.store(out[centre], first + at, single_exp2(simd.load_rest(products[centre], at, _LANES) + own))


@kernel
def _write_block(values: Float32Matrix, places: Int64s, columns: Int64s, out: Float64Matrix) -> None:
    """From one triangle, so that rounding leaves it symmetric."""
    for one in range(len(columns)):
        kept = values[places[one]]
        for other in range(one + 1):
            out[one, other] = out[other, one] = kept[columns[other]]


@kernel
def _add_columns(values: Float32Matrix, places: Int64s, coefficients: Float64s, sums: Float64s) -> None:
    for index in range(len(places)):
        column, coefficient = values[places[index]], coefficients[index]
        for row in range(len(sums)):
            sums[row] += column[row] * coefficient
