"""Logistic regression (Cox, 1958), and softmax regression for more than two classes. With r = `l1_ratio`, minimise

    C Σ w (-log p(y | x)) + r ‖β‖₁ + ½ (1 - r) ‖β‖²,    where p(· | x) = softmax(β x + b).

The method is Newton's, whatever `solver` says. Its steps are preconditioned by the Hessian of a sample of the rows, so
a fit to n rows and p columns is typically a few dozen passes of n p multiplications a class, and needs no scaling of
the columns. The intercept is never penalised.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.estimator import is_in_shards
from fivefold.base.parameters import FLAG, NONE, one_of, real, whole
from fivefold.core.errors import InputError
from fivefold.engines.linear.design import Array, Design
from fivefold.engines.linear.log_loss import LogLoss
from fivefold.engines.optimize import newton
from fivefold.learners.linear.model import LinearClassifier
from fivefold.learners.linear.predictor import LinearPredictor


class LogisticRegression(LinearClassifier):
    """A linear model of the log odds, for two classes or more, on dense or sparse input.

    `C` is the inverse of the penalty's strength, and `C=inf` means none. `l1_ratio` mixes L2 (0) with L1 (1). The older
    `penalty="l2"`, `"l1"`, `"elasticnet"` or `None` overrides both. The fit stops when the mean loss is within about
    `tol`² of its minimum, or after `max_iter` Newton steps. `solver`, `dual`, `intercept_scaling`, `verbose` and
    `random_state` are accepted and have no effect.

    Fitted: `classes_`, `coef_` (one row for two classes, else one for each), `intercept_`, `n_iter_`, and
    `loss_curve_`: the objective over C Σ w after each step.
    """

    _rules: ClassVar = {
        "penalty": NONE | one_of("l2", "l1", "elasticnet", "deprecated"),
        "C": real(0, math.inf, "(]"),
        "l1_ratio": NONE | real(0, 1),
        "dual": FLAG,
        "intercept_scaling": real(0, math.inf, "()"),
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "max_iter": whole(0),
        "verbose": whole(0) | FLAG,
        "warm_start": FLAG,
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients; with `warm_start`, from those of the last fit."""
        if is_in_shards(X):
            return self._fit_in_shards(X, y, sample_weight)
        earlier = vars(self).get("_predictor")
        data = self._training_data(X, y, sample_weight, check_finite=self.max_iter == 0)
        targets.require_two_classes(self.classes_, type(self).__name__)
        data = data._replace(weights=self._with_class_weight(data.y, data.weights))
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        # Dividing the objective by C Σ w makes the loss a mean, so that `tol` means the same for any number of rows.
        shares = weights / weights.sum()
        l1, l2 = (strength / weights.sum() for strength in self._penalties())
        with self._solving(data) as design:
            self._solve(LogLoss(design, data.y, shares, l2).expand, design, np.bincount(data.y, shares), l1, earlier)
        return self

    def _solve(
        self, expand: Callable[[Array], newton.Expansion], design: Design, priors: NDArray[Any], l1: float, earlier: Any
    ) -> None:
        minimum = newton.minimize(
            expand, self._start(design, priors, earlier if self.warm_start else None), l1, self.tol, self.max_iter
        )
        coefficients = design.unshifted(minimum.point)
        if len(coefficients) > 1:
            coefficients[:, -1] -= coefficients[:, -1].mean()  # the softmax ignores what all classes share
        self.n_iter_ = np.array([len(minimum.values)], np.int32)
        self.loss_curve_, self._converged = np.array(minimum.values), minimum.converged
        self._store(coefficients, "softmax" if len(coefficients) > 1 else "sigmoid")
        self._warn_unless(minimum.converged, "raise max_iter or tol, or lower C")

    def _penalties(self) -> tuple[float, float]:
        """The strengths of L1 and of L2."""
        if self.penalty is None:
            return 0.0, 0.0
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("penalty='elasticnet' needs an l1_ratio from 0 to 1")
        ratio = {"l1": 1.0, "l2": 0.0}.get(self.penalty, float(self.l1_ratio or 0))
        return ratio / float(self.C), (1 - ratio) / float(self.C)

    def _start(self, design: Design, priors: NDArray[Any], earlier: LinearPredictor | None) -> Array:
        """The earlier fit if it has the right shape; else the model that predicts the priors."""
        start = np.zeros((len(priors) if len(priors) > 2 else 1, design.width))
        if earlier is not None and earlier.slopes.shape == start[:, :-1].shape:
            start = design.shifted(np.column_stack([earlier.slopes, earlier.intercepts * design.has_intercept]))
            # Without an L1 term the optimum sums to zero over the classes, and the steps keep the sum as it is.
            return start - start.mean(axis=0) if len(start) > 1 and not self._penalties()[0] else start
        if design.has_intercept:
            logs = np.log(np.maximum(priors, 1e-12))
            start[:, -1] = logs if len(start) > 1 else logs[1] - logs[0]
        return start
