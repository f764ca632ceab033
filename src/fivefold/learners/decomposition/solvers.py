"""Four ways to the leading eigenvectors of the scatter matrix AᵀA of the centred rows A: n by d, for k components.

covariance   form it, and take its eigenvectors                   n d² / 2 + 4 d³
SVD          of A itself, which does not square its condition     6 n d min(n, d)
randomised   a few passes with a block of vectors                 16 n d (k + 10)
Lanczos      passes with one vector, until exact; for sparse A    about 3 k passes
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from fivefold.core import deadline
from fivefold.learners.decomposition.centred import Array, Centred, SparseCentred

_SETTLED = 1e-6  # of the least variance that is kept: a pass that adds less to their sum is the last


class Spectrum(NamedTuple):
    values: Array  # descending
    vectors: Array  # a row for each


def of_scatter(scatter: Array, k: int) -> Spectrum:
    side = len(scatter)
    if 8 * k <= side:
        values, vectors = linalg.eigh(scatter, subset_by_index=(side - k, side - 1), check_finite=False)
    else:
        values, vectors = np.linalg.eigh(scatter)
    return Spectrum(values[::-1][:k].clip(0), vectors.T[::-1][:k])


def by_svd(rows: Centred, k: int) -> Spectrum:
    """A tall matrix has the singular values and right vectors of its triangle, which spares the left ones."""
    A = rows.dense()
    if len(A) > A.shape[1]:
        _, singular_values, vectors = np.linalg.svd(np.linalg.qr(A, mode="r"))
    else:
        columns, singular_values, _ = linalg.svd(A.T, full_matrices=False, overwrite_a=True, check_finite=False)
        vectors = columns.T
    return Spectrum(singular_values[:k] ** 2, vectors[:k])


def by_random_block(rows: Centred, k: int, width: int, n_passes: int, random: np.random.Generator) -> Spectrum:
    """Block Krylov iteration (Musco and Musco, 2015), from `width` random vectors.

    Unlike the power method of Halko, Martinsson and Tropp (2011), it keeps every block, so the same passes find more.
    The values are the true variances along the vectors that it returns.
    """
    n_columns = rows.shape[1]
    basis, products, kept = np.empty((n_columns, 0)), np.empty((n_columns, 0)), 0.0
    block = random.standard_normal((n_columns, width))
    for _ in range(n_passes):
        block = block[:, : n_columns - basis.shape[1]]
        for _ in range(2):  # the second time removes what rounding left of the basis
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        if np.abs(basis.T @ block).max(initial=0) > 1e-8:  # the rows span no more
            break
        basis, products = np.hstack([basis, block]), np.hstack([products, block := rows.scatter_times(block)])
        small = basis.T @ products
        values, vectors = of_scatter((small + small.T) / 2, k)
        gain, kept = values.sum() - kept, values.sum()
        if basis.shape[1] == n_columns or gain <= _SETTLED * values[-1] or deadline.expired():
            break
    return Spectrum(values, vectors @ basis.T)


def by_lanczos(rows: Centred, k: int, tol: float, random: np.random.Generator) -> Spectrum:
    """Wide sparse rows go by AAᵀ, whose vectors are shorter: keeping them orthogonal is most of the work."""
    n_rows, n_columns = rows.shape
    if not (isinstance(rows, SparseCentred) and n_rows < n_columns):
        return _leading(lambda vector: rows.scatter_times(vector.reshape(-1, 1)), n_columns, k, tol, random)
    if k < n_rows:
        left = _leading(lambda vector: rows.times(rows.transposed_times(vector)), n_rows, k, tol, random).vectors.T
    else:
        left = np.eye(n_rows)
    columns, singular_values, _ = linalg.svd(rows.transposed_times(left), full_matrices=False, check_finite=False)
    return Spectrum(singular_values**2, columns.T)


def _leading(times: Callable[[Array], Array], side: int, k: int, tol: float, random: np.random.Generator) -> Spectrum:
    matrix = LinearOperator((side, side), times, dtype=np.float64)
    values, vectors = eigsh(matrix, k, which="LA", tol=max(tol, 1e-10), v0=random.uniform(-1, 1, side), rng=random)
    return Spectrum(values[::-1].clip(0), vectors.T[::-1])
