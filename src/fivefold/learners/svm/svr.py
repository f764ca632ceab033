"""Support vector regression (Drucker, Burges, Kaufman, Smola and Vapnik, 1997). Minimise

    ½ ‖w‖² + C Σ weight max(0, |y - f(x)| - ε),    where f(x) = w·φ(x) + b and φ(x)·φ(z) = K(x, z).

Its dual is the problem in `dual`, with t = y and |β| up to C times the row's weight. Textbooks and LIBSVM give a row
two multipliers, of which one is always zero; β is their difference. The cost is that of SVC.
"""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import Regressor
from fivefold.base.parameters import FLAG, real
from fivefold.core.threads import thread_count
from fivefold.learners.svm import dual
from fivefold.learners.svm.machine import Fit, KernelMachine
from fivefold.learners.svm.own_kernel import OwnKernel
from fivefold.learners.svm.units import centre_and_spread


class SVR(KernelMachine, Regressor):
    """The flattest function, in the space of a kernel, that stays within `epsilon` of most targets.

    `C` is the price of a unit of error beyond `epsilon`. Both are in the target's units; with `scale_target=True`, in
    its standard deviations, so that one setting suits any unit. The other parameters are those of `SVC`.

    Fitted: `support_`, `support_vectors_`, `n_support_`, `dual_coef_`, `intercept_`, `coef_` (linear kernel),
    `n_iter_`, `loss_curve_` (the dual objective after each round), and `margin_`: 1 / ‖w‖.
    """

    _rules: ClassVar = {"C": real(0, math.inf, "()"), "epsilon": real(0), "scale_target": FLAG}

    def __init__(
        self,
        *,
        kernel: str | OwnKernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        scale_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the support vectors. A row's weight multiplies its `C`."""
        data = self._training_data(X, y, sample_weight)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        rows = np.flatnonzero(weights)
        with self._solving(data) as space:
            centre, spread = centre_and_spread(data.y[rows], weights[rows])
            unit = spread if self.scale_target else 1.0
            bounds = float(self.C) * unit * weights[rows]
            if not np.isfinite(bounds).all():
                raise FloatingPointError
            gram = space.gram(rows, thread_count(self.n_jobs))
            problem = dual.Problem(gram, data.y[rows] - centre, -bounds, bounds, float(self.epsilon) * unit)
            solution = dual.solve(problem, float(self.tol) * min(unit, spread), self._step_limit(len(rows)))
            self.n_iter_ = solution.n_steps
            fit = Fit(rows, solution._replace(intercept=solution.intercept + centre))
            self._store(space, np.zeros(len(data.y), np.intp), [fit])
        return self
