"""Ridge regression (Hoerl and Kennard, 1970): minimise Σ w (y - x·β - b)² + alpha ‖β‖².

Cholesky on the Gram matrix of the columns, or of the rows if they are fewer: max(n, p) min(n, p)² / 2 multiplications.
A large one is tried in float32 first, and its solution refined in float64. QR takes over where Cholesky would lose too
many digits, and conjugate gradients where X is sparse and wide, or where a deadline leaves too little time. Unlike
scikit-learn's, the method follows from the data, whatever `solver` says.
"""

from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import is_in_shards
from fivefold.base.parameters import NONE, Rule, one_of, real, whole
from fivefold.core.errors import InputError
from fivefold.engines.linear.design import Array
from fivefold.engines.linear.least_squares import LeastSquares
from fivefold.learners.linear.model import LeastSquaresModel


def are_penalties(value: Any) -> bool:
    cells = np.asarray(value, object)
    return cells.ndim == 1 and all(map(real(0).accepts, cells))


class Ridge(LeastSquaresModel):
    """Least squares with an L2 penalty, for one target or several, on dense or sparse input.

    `alpha` is the penalty's strength, or one for each target. `positive` keeps the coefficients from being negative.
    `tol` and `max_iter` apply only where X is too wide for a direct method. `solver`, `copy_X` and `random_state` are
    accepted and have no effect.

    Fitted: `coef_`, `intercept_`, `solver_` (the method used) and `n_iter_` (`None` for a direct method).
    """

    _rules: ClassVar = {
        "alpha": real(0) | Rule("a list of such numbers", are_penalties),
        "max_iter": NONE | whole(1),
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients for each column of `y`."""
        if is_in_shards(X):
            return self._fit_in_shards(X, y, sample_weight)
        data = self._training_data(X, y, sample_weight, check_finite=False)
        self._column_target = data.y.shape[1:] == (1,)
        with self._solving(data) as design:
            problem = self._problem(design, data)
            alphas = self._alphas(problem.Y.shape[1])
            self.n_iter_: Any = None
            coefficients, self.solver_ = self._solve_directly(problem, alphas) or self._iterate(problem, alphas)
            self._store(coefficients, "identity")
        return self

    def _alphas(self, n_targets: int) -> Array:
        alphas = np.asarray(self.alpha, np.float64)
        if alphas.size not in (1, n_targets):
            raise InputError(f"alpha has {alphas.size} values, but y has {n_targets} target(s)")
        return np.broadcast_to(alphas, n_targets)

    def _solve_directly(self, problem: LeastSquares, alphas: Array) -> tuple[Array, str] | None:
        if not problem.has_time_for_gram:
            return None
        if self.positive:
            return (problem.nonnegative_by_gram(alphas), "active_set") if problem.affords_gram else None
        if (coefficients := problem.by_refinement(alphas)) is not None:
            return coefficients, "cholesky"
        if problem.is_wide and problem.affords_dense:
            coefficients = problem.by_dual_equations(alphas)
        elif problem.affords_gram:
            coefficients = problem.by_normal_equations(alphas)
        if coefficients is not None:
            return coefficients, "cholesky"
        if problem.affords_dense and problem.has_time_for_householder:
            return problem.by_householder(alphas), "svd"
        return None

    def _iterate(self, problem: LeastSquares, alphas: Array) -> tuple[Array, str]:
        solve = problem.nonnegative_by_products if self.positive else problem.by_conjugate_gradients
        limit = self.max_iter or self._default_step_limit(problem.design)
        coefficients, self.n_iter_, converged = solve(alphas, self.tol, limit)
        self._warn_unless(converged, "raise max_iter, tol or alpha")
        return coefficients, "fista" if self.positive else "sparse_cg"

    def _has_flat_coef(self) -> bool:
        return self._predictor.n_outputs == 1
