"""The lasso (Tibshirani, 1996) and the elastic net (Zou and Hastie, 2005): least squares that drops columns.

Minimises ½ mean (y - x·β - b)² + alpha r ‖β‖₁ + ½ alpha (1 - r) ‖β‖², where r is `l1_ratio`, and 1 for the lasso.
A round costs one pass over X and a solve on the few columns that matter: see `engines.linear.working_sets`. The fit
stops on the duality gap, which bounds its distance from the minimum. Departure: `max_iter` counts those rounds.
"""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fivefold.base.parameters import FLAG, NONE, Rule, one_of, real, whole
from fivefold.core.errors import InputError
from fivefold.engines.linear.design import Array
from fivefold.engines.linear.working_sets import Penalty, Solution, WorkingSets
from fivefold.learners.linear.model import LeastSquaresModel
from fivefold.learners.linear.ridge import are_penalties

_MOST_ROUNDS = 1000
_ALPHAS = whole(1) | Rule("a list of numbers from 0 up", lambda value: are_penalties(value) and len(value) > 0)


class ElasticNet(LeastSquaresModel):
    """Least squares with L1 and L2 penalties, for one target or several, on dense or sparse input.

    `alpha` is the penalty's strength and `l1_ratio` its L1 share. The fit ends with a duality gap of at most `tol`
    times the variance of y, or when rounding prevents further gain. `precompute`, `copy_X`, `selection` and
    `random_state` are accepted and have no effect.

    Fitted: `coef_`, `sparse_coef_`, `intercept_`, `dual_gap_` and `n_iter_`.
    """

    _rules: ClassVar = {
        "alpha": real(0),
        "l1_ratio": real(0, 1),
        "precompute": FLAG | Rule("a matrix", lambda value: np.ndim(value) == 2),
        "max_iter": whole(1) | NONE,
        "warm_start": FLAG,
        "selection": one_of("cyclic", "random"),
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients for each column of `y`; with `warm_start`, from those of the last fit."""
        earlier = vars(self).get("_predictor")
        data = self._training_data(X, y, sample_weight, check_finite=False)
        targets = data.y.reshape(len(data.y), -1).T
        self._column_target = data.y.shape[1:] == (1,)
        starts: Any = [None] * len(targets)
        if self.warm_start and earlier and earlier.slopes.shape == (len(targets), self.n_features_in_):
            starts = np.maximum(earlier.slopes, 0 if self.positive else -np.inf)
        with self._solving(data) as design:
            solver, solutions = WorkingSets(design, data.weights), []
            for target, start in zip(targets, starts, strict=True):
                solver.aim_at(target, start)
                solutions.append(self._solve(solver, self.alpha))
            coefficients, gaps, n_rounds, _ = zip(*solutions, strict=True)
            self.dual_gap_: Any = gaps[0] if len(gaps) == 1 else np.array(gaps)
            self.n_iter_: Any = n_rounds[0] if len(gaps) == 1 else list(n_rounds)
            self._store(np.array(coefficients), "identity")
        return self

    def _solve(self, solver: WorkingSets, alpha: float) -> Solution:
        penalty = Penalty(float(alpha * self.l1_ratio), float(alpha * (1 - self.l1_ratio)), bool(self.positive))
        solution = solver.solve(penalty, self.tol, self.max_iter or _MOST_ROUNDS)
        self._warn_unless(solution.converged, "raise max_iter, tol or alpha")
        return solution

    @classmethod
    def path(
        cls,
        X: Any,
        y: Any,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        sample_weight: Any = None,
        fit_intercept: bool = False,
        **parameters: Any,
    ) -> tuple[Array, Array, Array]:
        """The alphas from the largest down, the coefficients at each (columns, alphas), and the duality gaps.

        `alphas` is a list, or how many to spread from the least that drops every column down to `eps` times that.
        `parameters` are the estimator's. As in scikit-learn, there is no intercept unless it is asked for.
        """
        model = cls(fit_intercept=fit_intercept)
        if unknown := sorted(parameters.keys() - (model.get_params().keys() - {"alpha"})):
            raise InputError(f"{cls.__name__}.path has no parameter {unknown[0]!r}")
        _ALPHAS.check("alphas", alphas)
        real(0, 1, "(]").check("eps", eps)
        data = model.set_params(**parameters)._training_data(X, y, sample_weight, check_finite=False)
        if data.y.size != len(data.y):
            raise InputError("a path takes one target; trace one for each column of y")
        with model._solving(data) as design:
            solver = WorkingSets(design, data.weights)
            solver.aim_at(data.y.ravel())
            alphas = -np.sort(-np.array(alphas, np.float64)) if np.ndim(alphas) else model._grid(solver, alphas, eps)
            solutions = [model._solve(solver, alpha) for alpha in alphas]
        return (
            alphas,
            np.array([one.coefficients[:-1] for one in solutions]).T,
            np.array([one.gap for one in solutions]),
        )

    def _grid(self, solver: WorkingSets, count: int, eps: float) -> Array:
        if not self.l1_ratio:
            raise InputError("with l1_ratio=0 no alpha drops every column; give alphas as a list")
        # The margin keeps rounding from leaving a speck of the first column.
        return solver.least_l1_for_zeros(self.positive) / self.l1_ratio * (1 + 1e-14) * np.geomspace(1, eps, count)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix, with a row for each target."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def _has_flat_coef(self) -> bool:
        return self._predictor.n_outputs == 1


class Lasso(ElasticNet):
    """Least squares with an L1 penalty of strength `alpha`: an `ElasticNet` whose `l1_ratio` is 1."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
