"""Solve (AᵀA + alpha I) x = b to float64's digits at float32's cost, by iterative refinement (Moler, 1967).

The matrix and its Cholesky factor are in float32, and only steer. Each step measures the residual in float64, from A
itself, and gains the digits that the condition number leaves of float32's seven. Hold BLAS to one thread: its products
are on fixed blocks, so they do not depend on the threads.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fivefold.core.threads import pairs_of_blocks, parallel_map
from fivefold.engines.optimize.conjugate_gradient import Array, Operator

Single = NDArray[np.float32]

_SIDE_OF_A_BLOCK = 512
_LARGEST_INVERSE = 1e5  # of the matrix with a unit diagonal: beyond it, float32 cannot tell that from a singular one
_MOST_STEPS = 8
_LAST_STEP = 1e-20  # its squared size, as a fraction of the solution's


def add_gram(A: Single, gram: Single, n_threads: int) -> None:
    """Add AᵀA to the lower triangle of `gram`, whose upper one is then of no use."""

    def add(pair: tuple[slice, slice]) -> None:
        across, down = pair
        with np.errstate(all="ignore"):  # `solve` sees an overflow
            gram[down, across] += A[:, down].T @ A[:, across]

    parallel_map(add, pairs_of_blocks(len(gram), _SIDE_OF_A_BLOCK), n_threads)


def solve(gram: Single, alpha: float, b: Array, residual: Operator) -> Array | None:
    """For each column of b; or `None` if float32 will not do. `residual(x)` is b - (AᵀA + alpha I) x.

    Overwrites `gram`.
    """
    scales = (1 / np.sqrt(gram.diagonal() + np.float64(alpha))).astype(np.float32)[:, None]
    if not (np.isfinite(scales) & (scales > 0)).all():
        return None
    gram *= scales
    gram *= scales.T
    np.fill_diagonal(gram, 1)
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
    if failed or not lapack.spocon(factor, 1)[0] * _LARGEST_INVERSE > 1:
        return None
    x, rest = np.zeros_like(b), b
    for _ in range(_MOST_STEPS):
        sizes = np.abs(scales * rest).max(axis=0).clip(min=1e-300)  # to stay within the range of float32
        step = lapack.spotrs(factor, (scales * rest / sizes).astype(np.float32))[0] * sizes * scales
        x += step
        if (np.square(step / scales).sum(axis=0) <= _LAST_STEP * np.square(x / scales).sum(axis=0)).all():
            return x if np.isfinite(x).all() else None
        rest = residual(x)
    return None
