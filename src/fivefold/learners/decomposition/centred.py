"""The rows less their mean, which is never formed: the solvers ask for its scatter matrix or for products with it.

The mean is taken off before anything is multiplied, so rows far from the origin keep their digits. Sums run over fixed
shards, and BLAS is held to one thread, so no result depends on the threads.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s, FloatMatrix
from fivefold.core.threads import blocks, parallel_map

Array = NDArray[Any]

_MOST_SHARDS, _LEAST_WORK_OF_A_SHARD, _MOST_CELLS_OF_SUMS = 8, 2**22, 2**25
_CELLS_OF_A_BLOCK, _FEWEST_ROWS_OF_A_BLOCK, _MOST_ROWS_OF_A_BLOCK = 2**17, 1024, 4096
_MOST_CELLS_OF_A_BLOCK = 2**22
_SAMPLED_ROWS = 256


class Centred:
    """Of dense rows. They are shifted by a guess at the mean, and the small rest is taken off the results."""

    def __init__(self, X: Any, n_threads: int) -> None:
        self.X, self.shape, self._n_threads = X, X.shape, n_threads
        sample = X[:: 1 + len(X) // _SAMPLED_ROWS].astype(np.float64)
        self._shift = sample[0] + (sample - sample[0]).mean(axis=0)

    @property
    def mean(self) -> Array:
        return self._shift + self._rest

    @property
    def total(self) -> float:
        """The sum of the squared cells."""
        return float(np.maximum(self._moments[1] - self.shape[0] * (self._rest @ self._rest), 0))

    def dense(self) -> Array:
        return (self.X - self._shift) - self._rest

    def scatter(self) -> Array:
        """AᵀA, for the centred rows A. The same pass finds the mean."""
        scatter, sums = self._summed(lambda block: block.T @ block, self.shape[1])
        vars(self).setdefault("_moments", (sums, float(scatter.trace())))
        return scatter - self.shape[0] * np.outer(self._rest, self._rest)

    def scatter_times(self, vectors: Array) -> Array:
        """AᵀA V, in one pass."""
        own = vectors.astype(self.X.dtype)
        product, _ = self._summed(lambda block: block.T @ (block @ own), vectors.shape[1])
        return product - self.shape[0] * np.outer(self._rest, self._rest @ vectors)

    @property
    def _rest(self) -> Array:
        return self._moments[0] / self.shape[0]

    @cached_property
    def _moments(self) -> tuple[Array, float]:
        """The shifted columns' sums, and the sum of their squares."""
        squares, sums = self._summed(lambda block: np.einsum("ij,ij->j", block, block)[:, None], 1)
        return sums, float(squares.sum())

    def _summed(self, of_block: Callable[[Array], Array], width: int) -> tuple[Array, Array]:
        """In float64: the sum of a (columns, width) function of the shifted blocks, and the sums of their columns."""
        (n_rows, n_columns), size = self.shape, self.shape[1] * width

        def of_shard(rows: slice) -> tuple[Array, Array]:
            total, sums = np.zeros((n_columns, width)), np.zeros(n_columns)
            for block in self._blocks(self.X[rows], sums):
                total += of_block(block)
            return total, sums

        count = min(_MOST_SHARDS, n_rows * size // _LEAST_WORK_OF_A_SHARD, max(2, _MOST_CELLS_OF_SUMS // size))
        shards = blocks(n_rows, -(-n_rows // (1 << max(count, 1).bit_length() - 1)))
        totals, sums = zip(*parallel_map(of_shard, shards, self._n_threads), strict=True)
        return sum(totals[1:], totals[0]), sum(sums[1:], sums[0])

    def _blocks(self, X: Array, sums: Array) -> Iterator[Array]:
        size = int(
            np.clip(
                max(_CELLS_OF_A_BLOCK // X.shape[1], 4 * X.shape[1]), _FEWEST_ROWS_OF_A_BLOCK, _MOST_ROWS_OF_A_BLOCK
            )
        )
        size = -(-len(X) // max(1, len(X) // size, -(-X.size // _MOST_CELLS_OF_A_BLOCK)))
        room = np.empty((size, X.shape[1]), X.dtype)
        for rows in blocks(len(X), size):
            _shift_rows(X[rows], self._shift, room, sums)
            yield room[: rows.stop - rows.start]


class SparseCentred(Centred):
    """Of CSR rows. Only a column that is mostly filled can lie far from 0 for its spread, so only those are shifted."""

    def __init__(self, X: Any, n_threads: int) -> None:
        X, self.shape, self._n_threads = X.astype(np.float64, copy=False), X.shape, n_threads
        full = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 2)
        self._shift = np.zeros(X.shape[1])
        self._shift[full] = X[:, full].sum(axis=0) / X.shape[0]
        if len(full):
            X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self._shift[None])
        self.X, self._moments = X, (X.sum(axis=0), float(np.square(X.data).sum()))

    def dense(self) -> Array:
        return self.X.toarray() - self._rest

    def scatter(self) -> Array:
        product = sum(parallel_map(lambda half: (half.T @ half).toarray(), self._halves, self._n_threads))
        return product - self.shape[0] * np.outer(self._rest, self._rest)

    def scatter_times(self, vectors: Array) -> Array:
        product = sum(parallel_map(lambda half: half.T @ (half @ vectors), self._halves, self._n_threads))
        return product - self.shape[0] * np.outer(self._rest, self._rest @ vectors)

    def times(self, vectors: Array) -> Array:
        """A V."""
        return self.X @ vectors - self._rest @ vectors

    def transposed_times(self, vectors: Array) -> Array:
        """Aᵀ U."""
        return self.X.T @ vectors - np.multiply.outer(self._rest, vectors.sum(axis=0))

    @cached_property
    def _halves(self) -> list[Any]:
        if self.X.nnz < _CELLS_OF_A_BLOCK:
            return [self.X]
        return [self.X[rows] for rows in blocks(self.shape[0], 1 + self.shape[0] // 2)]


@kernel
def _shift_rows(X: FloatMatrix, shift: Float64s, out: FloatMatrix, sums: Float64s) -> None:
    """Write the rows less `shift`, and add them to `sums`."""
    for row in range(len(X)):
        cells, shifted = X[row], out[row]
        for column in range(len(shift)):
            offset = cells[column] - shift[column]
            shifted[column], sums[column] = offset, sums[column] + offset
