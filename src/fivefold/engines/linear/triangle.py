"""A least-squares problem reduced to a triangle: R and Z with ‖X β - y‖² = ‖R β - z‖² + constant, X and y centred.

Cholesky on the Gram matrix is the quick way there, but squares the condition number. Householder QR, taken over blocks
of rows (Demmel, Grigori, Hoemmen and Langou, 2012), costs about ten times as much and works for any X.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.blas import one_blas_thread
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.gram import gram
from fivefold.engines.optimize import cholesky

_EPSILON = float(np.finfo(np.float64).eps)
_CELLS_OF_A_BLOCK = 2**17
_BLOCKS_AT_ONCE = 16
_WORST_CONDITION = 1e6  # of the Gram matrix, which leaves the standard errors ten digits
_NEVER_NOISE = 1e-4  # a singular value of the scaled columns above this always counts towards the rank


class Moments(NamedTuple):
    """Weighted, and about the means if there is an intercept."""

    xx: Array
    xy: Array
    x_means: Array  # of the design's shifted columns; zero without an intercept
    y_means: Array


class Triangle(NamedTuple):
    R: Array  # upper triangular; wider than tall if X is
    Z: Array  # a column for each target
    x_means: Array
    y_means: Array


class Inverse(NamedTuple):
    """The shortest β that minimises ‖R β - z‖ is `matrix @ z`."""

    matrix: Array
    rank: int
    determined: NDArray[np.bool_]  # the coefficients that are the same in every minimiser


def centred_moments(design: Design, Y: Array, weights: Array | None) -> Moments:
    n_columns, whole = design.n_columns, gram(design, weights, Y)
    if not np.isfinite(whole).all():
        raise FloatingPointError
    means = whole[n_columns] / (whole[n_columns, n_columns] or 1)
    centred = whole[:n_columns] - np.outer(whole[:n_columns, n_columns], means)
    return Moments(centred[:, :n_columns], centred[:, design.width :], means[:n_columns], means[design.width :])


def by_gram(design: Design, Y: Array, weights: Array | None) -> Triangle | None:
    """`None` if the Gram matrix has lost too many digits."""
    moments = centred_moments(design, Y, weights)
    R, condition = cholesky.factor_and_condition(moments.xx)
    if condition > _WORST_CONDITION:
        return _without_null_space(design, moments, weights)
    return Triangle(R, linalg.solve_triangular(R, moments.xy, trans="T"), moments.x_means, moments.y_means)


def _without_null_space(design: Design, moments: Moments, weights: Array | None) -> Triangle | None:
    """For columns that are well conditioned but for exact dependences, as those of one-hot categories are."""
    lengths = np.sqrt(moments.xx.diagonal().clip(0))
    scales = np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(moments.xx / scales / scales[:, None])
    kept = values > values[-1] / _WORST_CONDITION
    if not kept.any():
        return None
    # The Gram matrix cannot tell a singular value of 1e-8 from 0, but the rows can: try them on a mix of the suspects.
    mix = vectors[:, ~kept] @ np.random.default_rng(0).uniform(1, 2, np.count_nonzero(~kept)) / scales
    mix[lengths == 0] = 1e200  # harmless if the column is constant, and telling if its squares only underflowed
    probe = np.append(mix, -mix @ moments.x_means)[None]
    squares, _ = design.residual_sums(
        probe, padded(np.ones(design.n_rows) if weights is None else weights), np.empty(0)
    )
    if not np.sqrt(squares) <= _rounding(design.n_rows, design.n_columns) * np.sqrt(values[-1]):
        return None
    roots, basis = np.sqrt(values[kept, None]), vectors[:, kept].T
    whole = np.zeros((design.n_columns, design.n_columns + moments.xy.shape[1]))
    whole[: len(roots)] = _qr_triangle(np.hstack([roots * basis * lengths, basis / scales @ moments.xy / roots]))
    return Triangle(whole[:, : design.n_columns], whole[:, design.n_columns :], moments.x_means, moments.y_means)


def _rounding(n_rows: int, n_columns: int) -> float:
    """The fraction of the largest singular value below which a factorisation cannot tell another from zero."""
    return 4 * _EPSILON * max(n_columns, np.sqrt(n_rows))


def _qr_triangle(matrix: Array) -> Array:
    with one_blas_thread():  # on a worker thread too
        return np.asarray(np.linalg.qr(matrix, mode="r"))


def by_householder(design: Design, Y: Array, weights: Array | None) -> Triangle:
    """Of [1, X, Y]: eliminating the first column centres the others."""
    lead, n_columns = int(design.has_intercept), design.n_columns

    def reduce(block: slice) -> Array:
        cells = np.hstack([np.ones((len(Y[block]), lead)), design.dense_rows(block) - design.shift, Y[block]])
        return _qr_triangle(cells if weights is None else cells * np.sqrt(weights[block, None]))

    width = lead + n_columns + Y.shape[1]
    pieces = blocks(design.n_rows, max(_CELLS_OF_A_BLOCK // width, 8 * width))
    whole = np.empty((0, width))
    for group in blocks(len(pieces), _BLOCKS_AT_ONCE):
        whole = np.vstack([whole, *parallel_map(reduce, pieces[group], design.n_threads)])
        if len(pieces) > 1:
            whole = _qr_triangle(whole)
    if not np.isfinite(whole).all():
        raise FloatingPointError
    means = whole[0, 1:] / whole[0, 0] if lead else np.zeros(width)
    centred = whole[lead : lead + n_columns, lead:]
    return Triangle(centred[:, :n_columns], centred[:, n_columns:], means[:n_columns], means[n_columns:])


def penalised(triangle: Triangle, alpha: float) -> Triangle:
    """With the penalty alpha ‖β‖² included, as further rows √alpha I whose targets are zero."""
    n_columns = triangle.R.shape[1]
    penalty = np.sqrt(alpha) * np.eye(n_columns, n_columns + triangle.Z.shape[1])
    whole = _qr_triangle(np.vstack([np.hstack([triangle.R, triangle.Z]), penalty]))[:n_columns]
    return triangle._replace(R=whole[:, :n_columns], Z=whole[:, n_columns:])


def column_lengths(matrix: Array) -> Array:
    """Without overflow or underflow in the squares."""
    return np.hypot.reduce(matrix, axis=0, initial=0.0)


def invert(R: Array, noise: Array, n_rows: int) -> Inverse:
    """`noise` is the length of the rounding error in each column of X as it was given."""
    if len(R) < R.shape[1]:
        return invert_wide(R, 0.0)
    # Scaled columns make the rank independent of their units.
    lengths = column_lengths(R)
    lengths[lengths == 0] = 1
    scaled = R / lengths
    if linalg.lapack.dtrcon(scaled)[0] < _NEVER_NOISE:
        U, singular, Vt = linalg.svd(scaled, lapack_driver="gesvd" if len(R) < 100 else "gesdd")
        ours = _rounding(n_rows, len(R)) * singular[0]
        theirs = np.minimum(np.linalg.norm(Vt * (noise / lengths), axis=1), _NEVER_NOISE)
        kept = singular > np.maximum(ours, theirs)
        if not kept.all():
            some = (Vt[kept] / lengths).T / singular[kept] @ U[:, kept].T
            error = max(ours, singular[~kept].max()) / singular[kept].min(initial=1)
            return _shortest(some, Vt[~kept].T, lengths, min(error, 1e-6))
    return Inverse(linalg.lapack.dtrtri(R)[0], len(R), np.ones(len(R), bool))


def _shortest(some: Array, null_space: Array, lengths: Array, error: float) -> Inverse:
    """From any inverse, and the null space of the scaled columns, whose entries below `error` are rounding."""
    determined = np.linalg.norm(null_space, axis=1) <= error
    basis, _ = np.linalg.qr(null_space[~determined] / lengths[~determined, None])
    some[~determined] -= basis @ (basis.T @ some[~determined])
    return Inverse(some, len(some) - null_space.shape[1], determined)


def invert_wide(R: Array, alpha: float) -> Inverse:
    """For more columns than rows, in memory no greater than R's; with the penalty alpha ‖β‖²."""
    U, singular, Vt = np.linalg.svd(R, full_matrices=False)
    kept = singular > _rounding(*R.shape) * singular.max(initial=0)
    matrix = Vt[kept].T / (singular[kept] + alpha / singular[kept]) @ U[:, kept].T
    return Inverse(matrix, int(kept.sum()), np.square(Vt[kept]).sum(axis=0) > 1 - 1e-12)
