"""Ways to minimise Σ w (y - x·β - b)² + alpha ‖β‖², for each column y of Y with its own alpha.

Each returns coefficients for the unshifted columns: a row for each target, with b last. Those that see NaN, infinity
or overflow raise `FloatingPointError`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fivefold.core import deadline
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.linear import refinement, triangle
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.gram import gram, gram_cost
from fivefold.engines.linear.preconditioners import diagonal_inverse
from fivefold.engines.optimize import cholesky, conjugate_gradient, l1_quadratic

_WIDEST_SPARSE_GRAM = 2000
_MOST_DENSIFIED_WORK = 4e9
_MOST_DENSIFIED_CELLS = 2**23
# Equations lose as many of their sixteen digits as their condition number has. Each refinement gains the rest again.
_WORST_UNREFINED = 1e7
_WORST_REFINED = 1e12
_REFINEMENTS = 2
_WORK_OF_A_SECOND = 2e9  # in the units of `gram_cost`, on one modest core
_NEGLIGIBLE_SECONDS = 0.05
_HOUSEHOLDER_OVER_GRAM = 10
_SIDE_OF_A_TARGET = 400  # a Gram matrix with this side costs in float64 what it and one refinement do in float32
_CELLS_OF_A_BLOCK, _CELLS_AT_ONCE = 2**17, 2**22


class Iterated(NamedTuple):
    coefficients: Array
    n_steps: NDArray[np.int32]  # for each target
    converged: bool


class LeastSquares:
    def __init__(self, design: Design, Y: Array, weights: Array | None) -> None:
        self.design, self.weights = design, weights
        self.y_shift = np.average(Y, axis=0, weights=weights) if design.has_intercept else np.zeros(Y.shape[1])
        self.Y = Y - self.y_shift
        self.total_weight = float(design.n_rows if weights is None else weights.sum())

    @property
    def is_wide(self) -> bool:
        return self.design.n_rows - self.design.has_intercept < self.design.n_columns

    @property
    def affords_gram(self) -> bool:
        return self.design.n_columns <= _WIDEST_SPARSE_GRAM or not (self.design.is_sparse or self.is_wide)

    @property
    def affords_dense(self) -> bool:
        """Whether a sparse X is small enough to be treated as dense."""
        n_rows, n_columns = self.design.X.shape
        cells = min(n_rows, n_columns) * n_columns
        is_small = cells <= _MOST_DENSIFIED_CELLS and cells * n_rows <= _MOST_DENSIFIED_WORK
        return is_small or not self.design.is_sparse

    @property
    def has_time_for_gram(self) -> bool:
        """Of the columns, or of the rows if they are fewer; and for its Cholesky factor."""
        n_rows, side = self.design.n_rows, min(self.design.X.shape)
        return _has_time_for((self._dense_gram_cost if self.is_wide else gram_cost(self.design, n_rows)) + side**3 / 24)

    @property
    def has_time_for_householder(self) -> bool:
        return _has_time_for(_HOUSEHOLDER_OVER_GRAM * self._dense_gram_cost)

    @property
    def _dense_gram_cost(self) -> float:
        return max(self.design.X.shape) * min(self.design.X.shape) ** 2 / 8

    def padded_weights(self) -> Array:
        return padded(np.ones(self.design.n_rows) if self.weights is None else self.weights)

    def with_intercepts(self, slopes: Array, x_means: Array, y_means: Array) -> Array:
        """From a row of slopes for each target, and the means of the shifted data."""
        return self._unshifted(np.column_stack([slopes, y_means - slopes @ x_means]))

    def invert(self, reduced: triangle.Triangle) -> triangle.Inverse:
        """Columns count as dependent if they are so to within the rounding of X as it was given."""
        offsets = np.sqrt(self.total_weight) * (reduced.x_means + self.design.shift)
        noise = np.finfo(self.design.X.dtype).eps * np.hypot(triangle.column_lengths(reduced.R), offsets)
        return triangle.invert(reduced.R, noise, self.design.n_rows)

    def by_refinement(self, alphas: Array) -> Array | None:
        """The normal or the dual equations, in less than half their time; `None` if they do not suit float32."""
        design, alpha, side = self.design, float(alphas[0]), min(self.design.X.shape)
        if design.is_sparse or side < _SIDE_OF_A_TARGET * len(alphas) or not alpha > 0 or (alphas != alpha).any():
            return None
        (x_means, y_means), gram = self._means(), np.zeros((side, side), np.float32)
        solve = self._refine_dual if self.is_wide else self._refine_normal
        slopes = solve(gram, alpha, x_means, y_means)
        return None if slopes is None else self.with_intercepts(slopes.T, x_means, y_means)

    def _refine_normal(self, gram: refinement.Single, alpha: float, x_means: Array, y_means: Array) -> Array | None:
        for rows in blocks(self.design.n_rows, max(len(gram), _CELLS_AT_ONCE // len(gram))):
            refinement.add_gram(self._centred_singles(rows, x_means), gram, self.design.n_threads)

        def residual(slopes: Array) -> Array:
            each = [self._downhill(own, x_means, y_means, target) for target, own in enumerate(slopes.T)]
            return np.column_stack(each) - alpha * slopes

        return refinement.solve(gram, alpha, residual(np.zeros((len(gram), len(y_means)))), residual)

    def _refine_dual(self, gram: refinement.Single, alpha: float, x_means: Array, y_means: Array) -> Array | None:
        design, padded_roots = self.design, np.sqrt(self.padded_weights())
        refinement.add_gram(self._centred_singles(slice(None), x_means).T, gram, design.n_threads)
        roots = padded_roots[: design.n_rows, None]
        b = (self.Y - y_means) * roots

        def slopes_of(duals: Array) -> Array:
            sums = np.array([self._correlations(padded_roots, own) for own in duals.T])
            return sums[:, :-1] - np.outer(sums[:, -1], x_means)

        def residual(duals: Array) -> Array:
            scores = [design.scores(np.append(own, -own @ x_means))[: len(b)] for own in slopes_of(duals)]
            return b - roots * np.column_stack(scores) - alpha * duals

        duals = refinement.solve(gram, alpha, b, residual)
        return None if duals is None else slopes_of(duals).T

    def by_normal_equations(self, alphas: Array) -> Array | None:
        """(XᵀX + alpha I) β = Xᵀy in n p² / 2 + p³ / 6 multiplications; `None` if that would be inaccurate."""
        moments = triangle.centred_moments(self.design, self.Y, self.weights)
        slopes = np.empty((len(alphas), self.design.n_columns))
        for alpha, targets in _groups(alphas):
            R, condition = cholesky.factor_and_condition(moments.xx + alpha * np.eye(len(moments.xx)))
            if condition > _WORST_REFINED:
                return None
            slopes[targets] = linalg.cho_solve((R, False), moments.xy[:, targets]).T
            if condition > _WORST_UNREFINED:
                for target in np.flatnonzero(targets).repeat(_REFINEMENTS).tolist():
                    downhill = self._downhill(slopes[target], moments.x_means, moments.y_means, target)
                    slopes[target] += linalg.cho_solve((R, False), downhill - alpha * slopes[target])
        return self.with_intercepts(slopes, moments.x_means, moments.y_means)

    def by_dual_equations(self, alphas: Array) -> Array | None:
        """β = Xᵀ (X Xᵀ + alpha I)⁻¹ y in n² p / 2 + n³ / 6 multiplications; `None` if that would be inaccurate."""
        design, weights = self.design, self.padded_weights()[: self.design.n_rows]
        shares = weights * design.has_intercept / self.total_weight
        columns = np.subtract(design.dense_rows(slice(None)).T, design.shift[:, None], order="C")
        x_means, y_means = columns @ shares, shares @ self.Y
        columns -= x_means[:, None]
        columns *= np.sqrt(weights)
        Y = (self.Y - y_means) * np.sqrt(weights[:, None])
        products = gram(Design.of(columns, None, False, design.n_threads), None)[:-1, :-1]
        slopes = np.empty((len(alphas), design.n_columns))
        for alpha, targets in _groups(alphas):
            R, condition = cholesky.factor_and_condition(products + alpha * np.eye(len(products)))
            if condition > _WORST_UNREFINED:
                return None
            slopes[targets] = (columns @ linalg.cho_solve((R, False), Y[:, targets])).T
        return self.with_intercepts(slopes, x_means, y_means)

    def by_householder(self, alphas: Array) -> Array:
        """Accurate for any X; where β is not unique, the shortest."""
        whole = triangle.by_householder(self.design, self.Y, self.weights)
        slopes = np.empty((len(alphas), self.design.n_columns))
        for alpha, targets in _groups(alphas):
            reduced = whole if self.is_wide else triangle.penalised(whole, alpha)
            inverse = triangle.invert_wide(reduced.R, alpha) if self.is_wide else self.invert(reduced)
            slopes[targets] = (inverse.matrix @ reduced.Z[:, targets]).T
        return self.with_intercepts(slopes, whole.x_means, whole.y_means)

    def by_conjugate_gradients(self, alphas: Array, tol: float, limit: int) -> Iterated:
        """One pass over X a step, until the normal equations' residual is the fraction `tol` of the first."""
        weights, solutions = self.padded_weights(), []
        for y, alpha in zip(self.Y.T, alphas, strict=True):
            penalties = self._penalties(alpha)
            # Scaling the columns would change which of many exact fits is the shortest.
            inverse = diagonal_inverse(self.design, weights, penalties, scaled=alpha > 0 or not self.is_wide)
            solutions.append(
                conjugate_gradient.solve(
                    self._normal_matrix(weights, penalties),
                    inverse,
                    self._correlations(weights, y),
                    lambda first: max(tol, 1e-14) ** 2 * first,
                    limit,
                )
            )
        coefficients = self._unshifted(np.array([solved.x for solved in solutions]))
        n_steps = np.array([solved.n_steps for solved in solutions], np.int32)
        return Iterated(coefficients, n_steps, all(solved.converged for solved in solutions))

    def nonnegative_by_gram(self, alphas: Array) -> Array:
        """Subject to β ≥ 0."""
        moments = triangle.centred_moments(self.design, self.Y, self.weights)
        zeros = np.zeros(self.design.n_columns)
        slopes = [
            l1_quadratic.minimize_with_matrix(
                moments.xx + alpha * np.eye(len(zeros)), l1_quadratic.Problem(zeros, -xy, zeros, zeros), 1e-20
            )
            for xy, alpha in zip(moments.xy.T, alphas, strict=True)
        ]
        return self.with_intercepts(np.array(slopes), moments.x_means, moments.y_means)

    def nonnegative_by_products(self, alphas: Array, tol: float, limit: int) -> Iterated:
        """Subject to β ≥ 0, for an X too wide for its Gram matrix."""
        weights, zeros = self.padded_weights(), np.zeros(self.design.width)
        squares, floors = self.design.moments(weights)[1], np.append(zeros[1:], -np.inf)
        if not np.isfinite(squares).all():
            raise FloatingPointError
        solutions = []
        for y, alpha in zip(self.Y.T, alphas, strict=True):
            penalties = self._penalties(alpha)
            problem = l1_quadratic.Problem(zeros, -self._correlations(weights, y), zeros, floors)
            times = self._normal_matrix(weights, penalties)
            solutions.append(l1_quadratic.minimize_with_products(times, squares + penalties, problem, tol**2, limit))
        n_steps = np.array([n_steps for _, n_steps in solutions], np.int32)
        return Iterated(self._unshifted(np.array([x for x, _ in solutions])), n_steps, bool(n_steps.max() < limit))

    def _means(self) -> tuple[Array, Array]:
        """Of the shifted columns and targets; zeros if there is no intercept."""
        shares = self.padded_weights() * self.design.has_intercept / self.total_weight
        return self.design.moments(shares)[0, :-1], shares[: len(self.Y)] @ self.Y

    def _centred_singles(self, rows: slice, x_means: Array) -> refinement.Single:
        """Dense rows about their means, times the roots of their weights, in float32."""
        X, centre = self.design.X[rows], self.design.shift + x_means
        singles = np.empty(X.shape, np.float32)

        def fill(block: slice) -> None:
            with np.errstate(all="ignore"):  # `refinement.solve` sees an overflow
                np.subtract(X[block], centre, out=singles[block], casting="same_kind")
                if self.weights is not None:
                    singles[block] *= np.sqrt(self.weights[rows][block, None])

        parallel_map(fill, blocks(len(X), 1 + _CELLS_OF_A_BLOCK // X.shape[1]), self.design.n_threads)
        return singles

    def _downhill(self, slopes: Array, x_means: Array, y_means: Array, target: int) -> Array:
        """Xᵀr for the centred columns, from the rows themselves."""
        coefficients = np.append(slopes, y_means[target] - slopes @ x_means)
        _, (sums,) = self.design.residual_sums(coefficients[None], self.padded_weights(), padded(self.Y[:, target]))
        return sums[:-1] - x_means * sums[-1]

    def _penalties(self, alpha: float) -> Array:
        return np.append(np.full(self.design.n_columns, alpha), 0)

    def _normal_matrix(self, weights: Array, penalties: Array) -> conjugate_gradient.Operator:
        return lambda vector: self.design.gram_times(vector[None], weights)[0] + penalties * vector

    def _correlations(self, weights: Array, y: Array) -> Array:
        return self.design.residual_sums(np.zeros((1, self.design.width)), weights, padded(y))[1][0]

    def _unshifted(self, coefficients: Array) -> Array:
        result = np.ascontiguousarray(self.design.unshifted(coefficients))
        result[:, -1] += self.y_shift
        return result


def _has_time_for(work: float) -> bool:
    """Nothing can stop a direct method once it has begun, whereas an iterative one stops at the deadline."""
    return work / _WORK_OF_A_SECOND <= max(deadline.remaining(), _NEGLIGIBLE_SECONDS)


def _groups(alphas: Array) -> Iterator[tuple[float, NDArray[np.bool_]]]:
    """Each distinct alpha, and the targets that have it."""
    return ((alpha, alphas == alpha) for alpha in np.unique(alphas))
