"""Ordinary least squares (Legendre, 1805): minimise Σ w (y - x·β - b)², by the shortest β if several do.

X is reduced to a triangle in O(n p²): by Cholesky if it is large and well conditioned, otherwise by QR. The solution is
then refined against its residuals (Björck, 1967). Conjugate gradients take over where X is sparse and too large for
both, or where a deadline leaves too little time. Unlike scikit-learn's, the rank is that of the scaled columns, so it
does not depend on their units or on `tol`.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import is_in_shards
from fivefold.base.parameters import real, whole
from fivefold.core.errors import InputError
from fivefold.engines.linear import triangle
from fivefold.engines.linear.compensated import exact_product, exact_residual_sums
from fivefold.engines.linear.design import Array, padded
from fivefold.engines.linear.least_squares import LeastSquares
from fivefold.engines.optimize import cholesky
from fivefold.learners.linear.model import LeastSquaresModel
from fivefold.learners.linear.summary import Summary, Uncertainty

_SMALL = 2**16  # cells of X, times targets: so few that the most accurate method costs only milliseconds
_EXACT_REFINEMENTS = 3
_MOST_POLISHING_WORK = 2**20


class LinearRegression(LeastSquaresModel):
    """Least squares for one target or several, on dense or sparse input of any rank.

    `positive` keeps the coefficients from being negative. `tol` applies only where X is too large for a direct method.
    `copy_X` is accepted and has no effect.

    Fitted: `coef_`, `intercept_`; and after a direct method `rank_` and `singular_`, those of the centred X.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients for each column of `y`."""
        if is_in_shards(X):
            return self._fit_in_shards(X, y, sample_weight)
        data = self._training_data(X, y, sample_weight, check_finite=False)
        self._flat_target = data.y.ndim == 1
        self._uncertainty: Uncertainty | None = None
        with self._solving(data) as design:
            problem = self._problem(design, data)
            reduced = None if self.positive else _reduce(problem)
            if reduced is None:
                coefficients = self._iterate(problem)
            else:
                coefficients = self._solve(problem, reduced, data.y.reshape(problem.Y.shape))
            self._store(coefficients, "identity")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row; or, if y had columns, a row of them."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat_target else outputs

    def summary(self, level: float = 0.95, *, target: int = 0) -> Summary:
        """Standard errors, t tests and confidence intervals at `level`, for one target. Print it for a table.

        They assume independent normal errors whose variance is inversely proportional to the row's weight.
        """
        self._require_fitted()
        real(0, 1, "()").check("level", level)
        whole(0, self._predictor.n_outputs - 1).check("target", target)
        if self._uncertainty is None:
            raise InputError("there is no summary with positive=True, or for an X too large to factorise")
        names = vars(self).get("feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        estimates = np.append(self._predictor.slopes[target], self._predictor.intercepts[target])
        return self._uncertainty.summary(list(names), estimates, target, level)

    def _solve(self, problem: LeastSquares, reduced: triangle.Triangle, Y: Array) -> Array:
        inverse = problem.invert(reduced)
        coefficients = problem.with_intercepts((inverse.matrix @ reduced.Z).T, reduced.x_means, reduced.y_means)
        inverse = _polished(problem, reduced, inverse)
        residual_squares = [
            _refine(problem, reduced, inverse, coefficients[target], _residuals_of(problem, Y, target))
            for target in range(Y.shape[1])
        ]
        self.rank_ = inverse.rank
        singular = np.linalg.svd(reduced.R, compute_uv=False)
        self.singular_ = np.append(singular, np.zeros(min(problem.design.X.shape) - len(singular)))
        self._uncertainty = Uncertainty.of(problem, reduced, inverse, np.array(residual_squares))
        return coefficients

    def _iterate(self, problem: LeastSquares) -> Array:
        alphas = np.zeros(problem.Y.shape[1])
        if self.positive and problem.affords_gram and problem.has_time_for_gram:
            return problem.nonnegative_by_gram(alphas)
        solve = problem.nonnegative_by_products if self.positive else problem.by_conjugate_gradients
        coefficients, _, converged = solve(alphas, self.tol, self._default_step_limit(problem.design))
        self._warn_unless(converged, "raise tol, or use Ridge")
        return coefficients

    def _has_flat_coef(self) -> bool:
        return self._flat_target

    def _check_loaded(self) -> None:
        super()._check_loaded()
        flat, uncertainty = vars(self).get("_flat_target"), vars(self).get("_uncertainty", "absent")
        self._require_loaded(flat is False or (flat is True and self._predictor.n_outputs == 1), "shape of target")
        agrees = isinstance(uncertainty, Uncertainty) and uncertainty.shape == self._predictor.slopes.shape
        self._require_loaded(uncertainty is None or agrees, "summary")


def _is_small(problem: LeastSquares) -> bool:
    return problem.design.n_columns * problem.Y.size <= _SMALL


def _reduce(problem: LeastSquares) -> triangle.Triangle | None:
    data = problem.design, problem.Y, problem.weights
    if problem.affords_gram and problem.has_time_for_gram and not problem.is_wide and not _is_small(problem):
        try:
            if reduced := triangle.by_gram(*data):
                return reduced
        except FloatingPointError:  # perhaps only the squares overflow, and QR takes none
            pass
    return triangle.by_householder(*data) if problem.affords_dense and problem.has_time_for_householder else None


def _polished(problem: LeastSquares, reduced: triangle.Triangle, inverse: triangle.Inverse) -> triangle.Inverse:
    """R⁻¹ rid of the factorisation's rounding, for the standard errors: X R⁻¹ should be orthonormal, so make it so."""
    design = problem.design
    if inverse.rank < design.n_columns or design.n_rows * design.n_columns**2 > _MOST_POLISHING_WORK:
        return inverse
    Q = exact_product(design, design.shift + reduced.x_means, inverse.matrix)
    Q -= np.average(Q, axis=0, weights=problem.weights) * design.has_intercept
    excess, condition = cholesky.factor_and_condition(Q.T * problem.padded_weights()[: len(Q)] @ Q)
    return inverse._replace(matrix=inverse.matrix @ np.linalg.inv(excess)) if np.isfinite(condition) else inverse


def _residuals_of(problem: LeastSquares, Y: Array, target: int) -> Callable[[Array], tuple[float, Array]]:
    """The function from one target's coefficients to Σ w r² and Σ w r a."""
    design, weights = problem.design, problem.padded_weights()
    if _is_small(problem):
        y = np.ascontiguousarray(Y[:, target])
        return lambda coefficients: exact_residual_sums(design, coefficients, weights, y)

    def residual_sums(coefficients: Array) -> tuple[float, Array]:
        shifted = design.shifted(coefficients[None])
        shifted[0, -1] -= problem.y_shift[target]
        squares, sums = design.residual_sums(shifted, weights, padded(problem.Y[:, target]))
        return squares, sums[0]

    return residual_sums


def _refine(
    problem: LeastSquares,
    reduced: triangle.Triangle,
    inverse: triangle.Inverse,
    coefficients: Array,
    residual_sums: Callable[[Array], tuple[float, Array]],
) -> float:
    """Add to `coefficients` the fit to their own residuals, by RᵀR δ = Xᵀr. Returns the residuals' sum of squares."""
    for _ in range(_EXACT_REFINEMENTS if _is_small(problem) else 1):
        squares, sums = residual_sums(coefficients)
        explained = inverse.matrix.T @ (sums[:-1] - reduced.x_means * sums[-1])
        mean_residual = sums[-1] / problem.total_weight
        slopes = inverse.matrix @ explained
        correction = np.append(slopes, mean_residual - slopes @ (reduced.x_means + problem.design.shift))
        if not np.isfinite(correction).all():
            return squares
        coefficients += correction
    return max(0.0, squares - explained @ explained - mean_residual * sums[-1])
