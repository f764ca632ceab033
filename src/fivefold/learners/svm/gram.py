"""The matrix K of the training rows, which is never formed: the solver asks for small blocks and for products."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fivefold.core.threads import blocks
from fivefold.learners.svm import kernels
from fivefold.learners.svm.kept_columns import KeptColumns
from fivefold.learners.svm.kernels import Array, Function, SingleTiles, Tiles
from fivefold.learners.svm.sparse_rows import SparseRows

Indices = NDArray[np.intp]
Product = Callable[[Indices, Array], Array]  # K[rows, columns] @ coefficients, for rows fixed earlier

_FARTHEST_FOR_SINGLE = 1e3  # gamma ‖x‖²
_SINGLE_ROUNDING = 2.0**-24
_CELLS_OF_A_BLOCK = 2**20


class AnyGram(Protocol):
    diagonal: Array  # the size of each K(x, x)

    @property
    def single_errors(self) -> Array | None: ...

    def block(self, rows: Indices, single: bool = False) -> Array: ...

    def product(self, rows: Indices, single: bool = False) -> Product: ...


class Gram:
    """Of float64 rows, dense or CSR, and a kernel function."""

    def __init__(self, function: Function, X: Any, n_threads: int) -> None:
        self.function, self.X, self.n_threads = function, X, n_threads
        self.diagonal = kernels.diagonal(function, X)
        self.single_errors: Array | None = None  # roughly, of each column's values in float32, where that will do
        self._tiled = Tiles if isinstance(X, np.ndarray) else SparseRows
        if function.kind == kernels.RBF and self._tiled is Tiles:
            reach = function.gamma * kernels.squared_lengths(X)
            if reach.max() < _FARTHEST_FOR_SINGLE:
                self.single_errors = _SINGLE_ROUNDING * (2 + np.sqrt(X.shape[1]) / 4) * (1 + 2 * reach)

    @cached_property
    def _lifted(self) -> NDArray[np.float32]:
        return kernels.lifted(self.X, self.function.gamma)

    def block(self, rows: Indices, single: bool = False) -> Array:
        chosen = self.X[rows]
        return np.ascontiguousarray(self._tiled(self.function, chosen, self.n_threads).values(chosen))

    def product(self, rows: Indices, single: bool = False) -> Product:
        if single:
            single_tiles = SingleTiles(self._lifted[rows], self.n_threads)
            return lambda columns, coefficients: single_tiles.sums(self._lifted[columns], coefficients)
        if self.function.kind == kernels.LINEAR:
            chosen = self.X[rows]
            return lambda columns, coefficients: chosen @ (coefficients @ self.X[columns])
        tiles = self._tiled(self.function, self.X[rows], self.n_threads)
        return lambda columns, coefficients: tiles.sums(self.X[columns], coefficients[None])[0]


class WideGram(Gram):
    """Of dense rows with many features. What it computes in float32, it keeps."""

    @cached_property
    def _kept(self) -> KeptColumns:
        return KeptColumns(self._lifted, self.n_threads)

    def block(self, rows: Indices, single: bool = False) -> Array:
        return self._kept.block(rows) if single and self._kept.keep(np.unique(rows)).all() else super().block(rows)

    def product(self, rows: Indices, single: bool = False) -> Product:
        if not single:
            return super().product(rows)
        afresh = cache(lambda: Gram.product(self, rows, single))

        def times(columns: Indices, coefficients: Array) -> Array:
            is_kept = self._kept.keep(columns)
            sums = self._kept.sums(columns[is_kept], coefficients[is_kept])[rows]
            return sums if is_kept.all() else sums + afresh()(columns[~is_kept], coefficients[~is_kept])

        return times


class GivenGram:
    """Of some rows of the user's own symmetric matrix, which is not copied."""

    single_errors = None

    def __init__(self, matrix: NDArray[Any], members: Indices) -> None:
        self.matrix, self.members = matrix, members
        self.diagonal = np.abs(matrix.diagonal()[members], dtype=np.float64)

    def block(self, rows: Indices, single: bool = False) -> Array:
        block = self.matrix[np.ix_(self.members[rows], self.members[rows])].astype(np.float64)
        return (block + block.T) / 2

    def product(self, rows: Indices, single: bool = False) -> Product:
        def times(columns: Indices, coefficients: Array) -> Array:
            result = np.zeros(len(rows))
            for part in blocks(len(columns), 1 + _CELLS_OF_A_BLOCK // (1 + len(rows))):
                result += coefficients[part] @ self.matrix[np.ix_(self.members[columns[part]], self.members[rows])]
            return result

        return times
