"""Cheap inverses of Σ w a aᵀ + diag(penalties), for conjugate gradients. They affect its speed, never its answer."""

import numpy as np

from fivefold.engines.linear.design import Array, Design, spread_sample
from fivefold.engines.linear.gram import gram, gram_cost
from fivefold.engines.optimize import cholesky
from fivefold.engines.optimize.conjugate_gradient import Operator

_FEWEST_ROWS = 2048
# With k rows a column, the sampled matrix differs from the whole by about the fraction 2 / √k.
_FEWEST_ROWS_A_COLUMN, _MOST_ROWS_A_COLUMN = 16, 512
_PASSES_WORTH_PAYING = 40
_NEGLIGIBLE_WORK = 2**21
_MOST_ENTRIES = 2**25


def best_inverse(design: Design, weights: Array, penalties: Array, n_outputs: int) -> Operator:
    """For one of `n_outputs` outputs: from the Gram matrix of some rows if that is affordable, else its diagonal."""
    one_pass = 2 * design.n_values
    cost_of_a_row = gram_cost(design, 1)
    affordable = min(int(one_pass / 2 / cost_of_a_row), _MOST_ROWS_A_COLUMN * design.width)
    n_rows = min(design.n_rows, max(_FEWEST_ROWS, _FEWEST_ROWS_A_COLUMN * design.width, affordable))
    cost = n_rows * cost_of_a_row + design.width**3 / 12
    if cost > _PASSES_WORTH_PAYING * one_pass + _NEGLIGIBLE_WORK or n_outputs * design.width**2 > _MOST_ENTRIES:
        return diagonal_inverse(design, weights, penalties)
    matrix = gram(design, weights) if 2 * n_rows > design.n_rows else _sampled_gram(design, weights, n_rows)
    if not np.isfinite(matrix).all():
        raise FloatingPointError
    return cholesky.damped_solver(matrix + np.diag(penalties))


def _sampled_gram(design: Design, weights: Array, n_rows: int) -> Array:
    chosen = spread_sample(weights[: design.n_rows], n_rows)
    matrix = gram(design, None, chosen=chosen) * (weights.sum() / n_rows)
    missed = np.flatnonzero(matrix.diagonal()[:-1] == 0)  # rare categories, say
    if len(missed):
        matrix[missed, missed] = design.moments(weights)[1, missed]
    return matrix


def diagonal_inverse(design: Design, weights: Array, penalties: Array, *, scaled: bool = True) -> Operator:
    """Exact if the centred columns are orthogonal. Unless `scaled`, they are also taken to be of one length."""
    sums, squares = moments = design.moments(weights)
    if not np.isfinite(moments).all():
        raise FloatingPointError
    means = np.append(sums[:-1] / sums[-1], 0) if sums[-1] > 0 else np.zeros(design.width)
    diagonal = np.maximum(squares - means * sums, 1e-12 * squares) + penalties
    if not scaled:
        diagonal[:-1] = diagonal[:-1].mean()
    inverse = np.divide(1, diagonal, np.zeros(design.width), where=diagonal > 1e-300)

    def apply(residual: Array) -> Array:
        result = (residual - means * residual[-1]) * inverse
        result[-1] -= means @ result
        return result

    return apply
