"""The one-class support vector machine (Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001).

It parts the rows from the origin of a kernel's space by the widest margin, leaving at most the share ν on the wrong
side:

    minimise  ½ αᵀKα    subject to  0 ≤ α ≤ weight  and  Σ α = ν Σ weight.

That is the problem of `svm.dual`, with no targets and another sum. A row is an anomaly where Σ α K(x, ·) is below the
level ρ that it has on the boundary. The cost is that of SVC.
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from fivefold.base.estimator import Unsupervised
from fivefold.base.parameters import real
from fivefold.core.threads import thread_count
from fivefold.learners.anomaly.detector import verdicts
from fivefold.learners.svm import dual, kernels
from fivefold.learners.svm.machine import Fit, KernelMachine
from fivefold.learners.svm.own_kernel import OwnKernel
from fivefold.learners.svm.space import Space


class OneClassSVM(OutlierMixin, KernelMachine, Unsupervised):
    """A boundary around most of the rows.

    `nu` is at least the share of training rows left outside, and at most the share that are support vectors. The other
    parameters are those of `SVC`.

    Fitted: `support_`, `support_vectors_`, `n_support_`, `dual_coef_`, `intercept_`, `offset_` (ρ) and `n_iter_`.
    """

    _rules: ClassVar = {"nu": real(0, 1, "(]")}

    def __init__(
        self,
        *,
        kernel: str | OwnKernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the boundary. `y` is ignored."""
        data = self._training_data(X, None, sample_weight)
        weights = np.ones(data.X.shape[0]) if data.weights is None else data.weights
        bounds = weights[rows := np.flatnonzero(weights)]
        with self._solving(data) as space:
            gram, zeros = space.gram(rows, thread_count(self.n_jobs)), np.zeros(len(rows))
            problem = dual.Problem(gram, zeros, zeros, bounds, 0.0, self._start(space, rows, bounds))
            solution = dual.solve(problem, float(self.tol) * min(1.0, bounds.mean()), self._step_limit(len(rows)))
            self.n_iter_, self.offset_ = solution.n_steps, np.array([-solution.intercept])
            self._store(space, np.zeros(len(weights), np.intp), [Fit(rows, solution)])
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Negative outside the boundary."""
        return self._outputs(X)[:, 0]

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Σ α K(x, ·): lower is odder."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """1 for an ordinary row, and -1 for an anomaly."""
        return verdicts(self.decision_function(X))

    def _space(self, X: Any, weights: NDArray[np.float64] | None) -> Space:
        """The margin is from the origin, so a linear kernel's rows must stay where they are."""
        space = super()._space(X, weights)
        return space._replace(centre=0 * space.centre) if space.function.kind == kernels.LINEAR else space

    def _start(self, space: Space, rows: NDArray[np.intp], bounds: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sum goes to the rows that are farthest from the centre, where most of it will end."""
        is_rbf = space.function.kind == kernels.RBF
        order = np.argsort(-kernels.squared_lengths(space.centred(rows)), kind="stable") if is_rbf else slice(None)
        start, own = np.empty(len(rows)), bounds[order]
        start[order] = np.clip(float(self.nu) * own.sum() - (np.cumsum(own) - own), 0, own)
        return start
