"""Huber regression: least squares for small errors and least absolute errors for large ones, so outliers pull little.

Minimises Σ w (s + s H((y - x·β - b) / s)) + alpha ‖β‖² over β, b and the scale s, where H(z) is z² up to |z| = epsilon
and a straight line beyond (Huber, 1981; Owen, 2007). It is Newton's method, at a few passes over X a step: see
`engines.linear.huber_newton`. Departure: scikit-learn uses L-BFGS, which needs the columns scaled.
"""

from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import Regressor
from fivefold.base.parameters import FLAG, real, whole
from fivefold.engines.linear.design import Array, spread_sample
from fivefold.engines.linear.huber_newton import HuberNewton
from fivefold.learners.linear.model import LinearModel

_ROWS_FOR_SPREAD = 1001


class HuberRegressor(LinearModel, Regressor):
    """A linear model that outliers in y barely move, on dense or sparse input.

    An error of over `epsilon` times the fitted scale is an outlier. `alpha` is the strength of an L2 penalty.
    `max_iter` counts Newton steps, which stop when the objective is within about the share `tol`² of its minimum.

    Fitted: `coef_`, `intercept_`, `scale_`, `outliers_` (a flag for each training row) and `n_iter_`.
    """

    _rules: ClassVar = {"epsilon": real(1), "max_iter": whole(0), "alpha": real(0), "warm_start": FLAG}

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        max_iter: int = 100,
        alpha: float = 0.0001,
        warm_start: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-05,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients and the scale; with `warm_start`, from the coefficients of the last fit."""
        earlier = vars(self).get("_predictor")
        data = self._training_data(X, y, sample_weight, check_finite=False)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        with self._solving(data) as design:
            shares = weights / weights.sum()
            centre, unit = self._centre_and_spread(data.y, shares)
            y, point = (data.y - centre) / unit, np.zeros((1, design.width))
            if self.warm_start and earlier and earlier.n_inputs == design.n_columns:
                point = design.shifted(np.append(earlier.slopes, earlier.intercepts - centre)[None]) / unit
                point[0, -1] *= design.has_intercept
            solver = HuberNewton(design, y, shares, float(self.epsilon), self.alpha * unit / weights.sum())
            minimum = solver.minimize(point[0], self.tol, self.max_iter)
            self._warn_unless(minimum.converged, "raise max_iter, tol or epsilon")
            self.n_iter_, self.scale_ = minimum.n_steps, minimum.scale * unit
            self.outliers_ = np.abs(minimum.residuals) > self.epsilon * minimum.scale
            coefficients = design.unshifted(minimum.point[None] * unit)
            coefficients[0, -1] += centre
            self._store(coefficients, "identity")
        return self

    def _centre_and_spread(self, y: Array, shares: Array) -> tuple[float, float]:
        """The median, and the median of the distances from it that are not zero."""
        sample = y[spread_sample(shares, _ROWS_FOR_SPREAD)]
        centre = float(np.median(sample)) if self.fit_intercept else 0.0
        distances = np.abs(sample[sample != centre] - centre)
        return centre, float(np.median(distances) if len(distances) else np.abs(y - centre)[shares > 0].max() or 1)

    def _has_flat_coef(self) -> bool:
        return True
