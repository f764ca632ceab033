"""Cholesky solves of a matrix scaled to a unit diagonal, so that the units of its columns do not matter."""

import math

import numpy as np
from scipy.linalg import lapack

from fivefold.core import simd
from fivefold.core.kernel import kernel, subkernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.optimize.conjugate_gradient import Array, Operator

_DAMPINGS = (1e-12, 1e-9, 1e-6, 1e-3, 1.0)
_LANES = 8


def _scaled(matrix: Array) -> tuple[Array, Array]:
    """The scaled matrix in LAPACK's order, and the scales: 0 where the diagonal is."""
    diagonal = matrix.diagonal()
    scales = np.divide(1, np.sqrt(np.abs(diagonal)), np.zeros(len(matrix)), where=diagonal > 0)
    return (matrix * scales * scales[:, None]).T, scales


def factor_and_condition(matrix: Array) -> tuple[Array, float]:
    """The upper triangle R with RᵀR = `matrix`, and the scaled matrix's condition number: infinite if there is no R."""
    scaled, scales = _scaled(matrix)
    factor, failed = lapack.dpotrf(scaled)
    if failed or not np.isfinite(factor).all():
        return factor, math.inf
    inverse_condition, _ = lapack.dpocon(factor, np.abs(scaled).sum(axis=0).max())
    return factor / scales, 1 / inverse_condition if inverse_condition > 0 else math.inf


def damped_factor(matrix: Array) -> tuple[Array, Array]:
    """The upper triangle R of a scaled semi-definite matrix, its diagonal raised just enough; and the scales."""
    scaled, scales = _scaled(matrix)
    for damping in _DAMPINGS:
        np.fill_diagonal(scaled, 1 + damping)
        factor, failed = lapack.dpotrf(scaled, lower=True)
        if not failed:
            break
    return np.ascontiguousarray(factor.T), scales


def damped_solver(matrix: Array) -> Operator:
    """Applies the inverse that `damped_factor` gives."""
    factor, scales = damped_factor(matrix)

    def apply(vector: Array) -> Array:
        result = scales * vector
        solve_in_place(factor, result)
        return scales * result

    return apply


@kernel
def solve_in_place(factor: Float64Matrix, vector: Float64s) -> None:
    """Overwrite `vector` with (RᵀR)⁻¹ times it."""
    size = len(vector)
    for row in range(size):
        vector[row] = solved = vector[row] / factor[row, row]
        for column in range(row + 1, size):
            vector[column] -= solved * factor[row, column]
    for row in range(size - 1, -1, -1):
        sums = simd.splat(0.0, _LANES)
        for column in range(row + 1, size, _LANES):
            sums += simd.load_rest(factor[row], column, _LANES) * simd.load_rest(vector, column, _LANES)
        vector[row] = (vector[row] - simd.total(sums)) / factor[row, row]


@subkernel
def drop_variable(factor: Float64Matrix, index: int, scratch: Float64s) -> None:
    """Make R that of the matrix with this row and column replaced by the identity's, by Givens rotations."""
    simd.copy(factor[index], scratch)
    for other in range(len(factor)):
        factor[other, index] = factor[index, other] = other == index
    for row in range(index + 1, len(factor)):
        length = math.hypot(factor[row, row], scratch[row])
        cosine, sine = factor[row, row] / length, scratch[row] / length
        for column in range(row, len(factor)):
            kept, dropped = factor[row, column], scratch[column]
            factor[row, column], scratch[column] = cosine * kept + sine * dropped, cosine * dropped - sine * kept
