"""Cholesky solves of a matrix scaled to a unit diagonal, so that the units of its columns do not matter."""

import numpy as np
from scipy.linalg import lapack

from fivefold.engines.optimize.conjugate_gradient import Array, Operator

_DAMPINGS = (1e-12, 1e-9, 1e-6, 1e-3, 1.0)


def _scaled(matrix: Array) -> tuple[Array, Array]:
    """The scaled matrix in LAPACK's order, and the scales: 0 where the diagonal is."""
    diagonal = matrix.diagonal()
    scales = np.divide(1, np.sqrt(np.abs(diagonal)), np.zeros(len(matrix)), where=diagonal > 0)
    return (matrix * scales * scales[:, None]).T, scales


def well_conditioned_factor(matrix: Array, worst_condition: float) -> Array | None:
    """The upper triangle R with RᵀR = `matrix`, or `None` if the scaled matrix's condition number is too large."""
    scaled, scales = _scaled(matrix)
    factor, failed = lapack.dpotrf(scaled)
    if failed or not np.isfinite(factor).all():
        return None
    inverse_condition, _ = lapack.dpocon(factor, np.abs(scaled).sum(axis=0).max())
    return factor / scales if inverse_condition * worst_condition >= 1 else None


def damped_solver(matrix: Array) -> Operator:
    """Applies the inverse of a semi-definite matrix, whose diagonal is raised just enough that it has one."""
    scaled, scales = _scaled(matrix)
    for damping in _DAMPINGS:
        np.fill_diagonal(scaled, 1 + damping)
        factor, failed = lapack.dpotrf(scaled, clean=False)
        if not failed:
            break
    return lambda vector: scales * lapack.dpotrs(factor, scales * vector)[0]
