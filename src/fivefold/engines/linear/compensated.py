"""Residuals and products in twice the precision, by error-free sums and products (Ogita, Rump and Oishi, 2005).

Refining a solution against these removes the solver's own rounding error, and leaves only that of the data.
"""

from typing import Any

import numpy as np

from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.linear.design import Array, Design


def exact_residual_sums(design: Design, coefficients: Array, weights: Array, y: Array) -> tuple[float, Array]:
    """As `Design.residual_sums`, but the coefficients are for the unshifted columns. About 20 times as slow."""
    sums, errors = np.zeros(design.width), np.zeros(design.width)
    squares = _add_rows(design.dense_rows(slice(None)), design.shift, coefficients, weights, y, sums, errors)
    sums[-1] *= design.has_intercept
    errors[-1] *= design.has_intercept
    return squares, sums + errors


def exact_product(design: Design, centre: Array, matrix: Array) -> Array:
    """(X - centre) @ matrix, rounded only once however much its terms cancel."""
    product = np.empty((design.n_rows, matrix.shape[1]))
    _multiply(design.dense_rows(slice(None)), centre, np.ascontiguousarray(matrix.T), product)
    return product


@inline
def _two_sum(a: Any, b: Any) -> Any:
    """a + b rounded, and what rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@inline
def _halves(a: Any) -> Any:
    """Two numbers of 26 bits that sum to a, so that their products are exact."""
    spread = (2.0**27 + 1) * a
    high = spread - (spread - a)
    return high, a - high


@inline
def _two_product(a: Any, b: Any) -> Any:
    """a b rounded, and what rounding lost."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


@kernel
def _multiply(X: Float64Matrix, centre: Float64s, factors: Float64Matrix, products: Float64Matrix) -> None:
    """Overwrites `products` with (X - centre) times the transpose of `factors`."""
    for row in range(len(X)):
        for output in range(len(factors)):
            total = tail = 0.0
            for column in range(X.shape[1]):
                cell, cell_tail = _two_sum(X[row, column], -centre[column])
                product, lost_in_product = _two_product(cell, factors[output, column])
                total, lost_in_sum = _two_sum(total, product)
                tail += lost_in_product + lost_in_sum + cell_tail * factors[output, column]
            products[row, output] = total + tail


@kernel
def _add_rows(
    X: Float64Matrix,
    shift: Float64s,
    coefficients: Float64s,
    weights: Float64s,
    y: Float64s,
    sums: Float64s,
    errors: Float64s,
) -> float:
    """Returns Σ w r², and adds Σ w r [x - shift, 1] to `sums` + `errors`."""
    n_columns, squares = X.shape[1], 0.0
    for row in range(len(X)):
        residual, tail = _two_sum(y[row], -coefficients[n_columns])
        for column in range(n_columns):
            product, lost_in_product = _two_product(X[row, column], -coefficients[column])
            residual, lost_in_sum = _two_sum(residual, product)
            tail += lost_in_product + lost_in_sum
        residual, tail = _two_sum(residual, tail)
        factor, factor_tail = _two_product(residual, weights[row])
        factor_tail += tail * weights[row]
        squares += factor * residual
        for column in range(n_columns + 1):
            cell, cell_tail = _two_sum(X[row, column], -shift[column]) if column < n_columns else (1.0, 0.0)
            product, lost_in_product = _two_product(cell, factor)
            sums[column], lost_in_sum = _two_sum(sums[column], product)
            errors[column] += lost_in_product + lost_in_sum + cell * factor_tail + cell_tail * factor
    return squares
