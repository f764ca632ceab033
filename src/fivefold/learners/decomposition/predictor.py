"""A fitted projection: the rows less a mean, times orthonormal components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s, FloatMatrix, Floats, aligned_zeros
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial.tiles import for_blocks

Array = NDArray[Any]

_BYTES = 128 if simd.HAS_AVX512 else 64  # two registers
_ROWS_AT_ONCE = 6
_CELLS_OF_A_BLOCK = 2**17


@dataclass(eq=False)
class Projection(Predictor):
    """Its outputs are a row's coordinates, and then its squared distance from their plane."""

    _kind: ClassVar[str] = "projection"
    _version: ClassVar[int] = 1

    mean: NDArray[np.float64]
    components: NDArray[np.float64]  # a row for each
    scales: NDArray[np.float64]  # what the coordinates are divided by: ones, or for whitening their deviations
    remote: NDArray[np.bool_]  # the columns whose mean dwarfs the coordinates, so that sparse rows must be centred too

    @property
    def n_inputs(self) -> int:
        return len(self.mean)

    @property
    def n_outputs(self) -> int:
        return len(self.components) + 1

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        def of_block(rows: slice) -> Array:
            block = (X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()).astype(np.float64, copy=False)
            along = _product(block, self.mean, self._columns, 1)
            lost = (block - self.mean) - _product(along, np.zeros(along.shape[1]), self.components, 1)
            return np.column_stack([along / self.scales, np.square(lost).sum(axis=1)])

        return np.concatenate(
            parallel_map(of_block, blocks(X.shape[0], 6 + _CELLS_OF_A_BLOCK // X.shape[1]), n_threads)
        )

    def coordinates(self, X: Any, n_threads: int = 1) -> Array:
        """In the type of X."""
        columns = self._columns / self.scales
        if isinstance(X, np.ndarray):
            return _product(X, self.mean, columns, n_threads)
        is_far = self.remote
        near = np.where(is_far[:, None], 0, columns)
        result = X @ near - np.einsum("i,ij->j", self.mean, near)
        if is_far.any():
            result += _product(
                X[:, is_far].toarray("C").astype(np.float64), self.mean[is_far], columns[is_far], n_threads
            )
        return result.astype(X.dtype, copy=False)

    def rows_at(self, coordinates: Array, n_threads: int = 1) -> Array:
        factors = self.components * np.where(np.isinf(self.scales), 0, self.scales)[:, None]
        return _product(coordinates, np.zeros(len(factors)), factors, n_threads) + self.mean.astype(coordinates.dtype)

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.components.T)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, so that a pickle is the same before and after use."""
        return {name: value for name, value in vars(self).items() if name != "_columns"}

    def _check(self) -> None:
        self._require_array("mean", np.float64, (None,))
        self._require_array("components", np.float64, (None, len(self.mean)))
        self._require_array("scales", np.float64, (len(self.components),))
        self._require_array("remote", np.bool_, self.mean.shape)
        self._require(
            self.components.size and (self.scales > 0).all(), "no components, or a scale that is not positive"
        )
        self._require(np.isfinite(self.mean).all() and np.isfinite(self.components).all(), "a value that is not finite")


def _product(X: Array, mean: Array, matrix: Array, n_threads: int) -> Array:
    """(X − mean) @ matrix. Each cell is summed in order in one lane, so no row depends on its batch."""
    (depth, width), lanes = matrix.shape, _BYTES // X.dtype.itemsize
    n_strips = -(-width // lanes)
    padded = np.zeros((depth, n_strips * lanes), X.dtype)
    padded[:, :width] = matrix
    strips = aligned_zeros((n_strips, depth * lanes), X.dtype)
    strips[:] = padded.reshape(depth, n_strips, lanes).transpose(1, 0, 2).reshape(strips.shape)
    out = np.empty((len(X), width), X.dtype)

    def fill(rows: slice) -> None:
        room = aligned_zeros((_ROWS_AT_ONCE, depth), X.dtype), aligned_zeros(_ROWS_AT_ONCE * lanes, X.dtype)
        _multiply(X[rows], mean, strips, *room, out[rows])

    for_blocks(fill, len(X), X.size * (4 + padded.shape[1]), n_threads)
    return out


@kernel
def _multiply(
    X: FloatMatrix, mean: Float64s, strips: FloatMatrix, shifted: FloatMatrix, sums: Floats, out: FloatMatrix
) -> None:
    """Six rows at a time meet a strip of the matrix's columns in registers. Overwrites `shifted` and `sums`."""
    lanes = simd.lanes_in(X, _BYTES)
    for first in range(0, len(X), _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, len(X) - first)
        for row in range(count):
            cells, own = X[first + row], shifted[row]
            for column in range(len(mean)):
                own[column] = cells[column] - mean[column]
        for number in range(len(strips)):
            a = b = c = d = e = f = simd.filling(X, 0, _BYTES)
            for column in range(len(mean)):
                terms = simd.load(strips[number], column * lanes, lanes)
                a, b = simd.multiply_add(terms, shifted[0, column], a), simd.multiply_add(terms, shifted[1, column], b)
                c, d = simd.multiply_add(terms, shifted[2, column], c), simd.multiply_add(terms, shifted[3, column], d)
                e, f = simd.multiply_add(terms, shifted[4, column], e), simd.multiply_add(terms, shifted[5, column], f)
            for row, total in enumerate((a, b, c, d, e, f)):
                simd.store(sums, row * lanes, total)
            for row in range(count):
                for lane in range(min(lanes, out.shape[1] - number * lanes)):
                    out[first + row, number * lanes + lane] = sums[row * lanes + lane]
