"""The support vector classifier (Boser, Guyon and Vapnik, 1992; Cortes and Vapnik, 1995). For labels y = ±1, minimise

    ½ ‖w‖² + C Σ weight max(0, 1 - y f(x)),    where f(x) = w·φ(x) + b and φ(x)·φ(z) = K(x, z).

Its dual is the problem in `dual`, with t = y, ε = 0, and y β from 0 to C times the row's weight. The cost is a few
times rows * support vectors * columns. More classes get a machine for each pair, and these vote.

Unlike LIBSVM, a tied vote goes to the higher total score, and with probabilities the likeliest class is predicted.
"""

import math
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import Classifier
from fivefold.base.parameters import FLAG, one_of, real, seed_from
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import parallel_map, thread_count
from fivefold.learners.svm import dual, platt
from fivefold.learners.svm.gram import Indices
from fivefold.learners.svm.kernels import Array
from fivefold.learners.svm.machine import Fit, KernelMachine
from fivefold.learners.svm.own_kernel import OwnKernel
from fivefold.learners.svm.space import Space

_FEWEST_ROWS_FOR_THREADS = 500
_LARGEST_CLASS_FOR_A_THREAD = 4000


class SVC(KernelMachine, Classifier):
    """The boundary with the widest margin, in the space of a kernel.

    `C` is the price of a row inside the margin. `C=inf` allows none, and refuses classes that cannot be separated.
    `kernel` is "rbf", "linear", "poly", "sigmoid", "precomputed" or a function of two matrices of rows.
    `probability=True` adds `predict_proba`, for five more fits; `predict` is then its arg max. `shrinking`,
    `cache_size`, `break_ties` and `verbose` have no effect.

    Fitted: `classes_`, `support_`, `support_vectors_`, `n_support_`, `dual_coef_`, `intercept_`, `coef_` (linear
    kernel), `n_iter_`, `class_weight_`, `probA_`, `probB_`, `loss_curve_` (the dual objective after each round), and
    `margin_`: 1 / ‖w‖, the distance from the boundary to either edge of the margin, for each pair of classes.
    """

    _rules: ClassVar = {
        "C": real(0, math.inf, "(]"),
        "probability": FLAG,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": FLAG,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | OwnKernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the support vectors of each pair of classes. A row's weight multiplies its `C`."""
        data = self._training_data(X, y, sample_weight)
        given = np.ones(len(data.y)) if data.weights is None else data.weights
        weights = self._with_class_weight(data.y, given)
        totals = np.bincount(data.y, weights)
        if np.count_nonzero(totals) < 2:
            label = self.classes_.tolist()[totals.argmax()]
            raise InputError(f"y holds only one class with any weight, {label!r}; SVC needs two")
        members = [np.flatnonzero((data.y == index) & (weights > 0)) for index in range(len(totals))]
        pairs = list(combinations(range(len(totals)), 2))
        seed = seed_from(self.random_state) if self.probability else 0
        # Many pairs keep the threads busy with less waiting than the rounds of one do, but Ctrl-C waits for a pair.
        n_threads = thread_count(self.n_jobs) if len(data.y) >= _FEWEST_ROWS_FOR_THREADS else 1
        by_pairs = len(pairs) >= 2 * n_threads and max(map(len, members)) <= _LARGEST_CLASS_FOR_A_THREAD
        across, within = (n_threads, 1) if by_pairs else (1, n_threads)

        def fit_pair(pair: tuple[int, int]) -> tuple[Fit, tuple[float, float]]:
            rows = np.sort(np.concatenate([members[index] for index in pair]))
            signs = np.where(data.y[rows] == pair[0], 1.0, -1.0)
            try:
                with np.errstate(all="ignore"):
                    fit = Fit(rows, self._separate(space, rows, signs, weights, within))
                    return fit, self._sigmoid(space, rows, signs, weights, within, seed)
            except dual.Inseparable:
                first, second = self.classes_[list(pair)].tolist()
                raise InputError(
                    f"classes {first!r} and {second!r} cannot be separated with the {self._kernel_name} kernel, or "
                    "only by a margin too narrow to compute, and C=inf allows no error; use a finite C, or scale the "
                    "columns"
                ) from None

        with self._solving(data) as space:
            fits, sigmoids = zip(*parallel_map(fit_pair, pairs, across), strict=True)
            self.n_iter_ = np.array([fit.solution.n_steps for fit in fits])
            self.class_weight_ = np.nan_to_num(totals / np.bincount(data.y, given), nan=1.0)
            self._store(space, data.y, fits, np.array(sigmoids).T.copy() if self.probability else None)
        return self

    def decision_function(self, X: Any) -> Array:
        """For two classes f(x), positive for the second. For more, each class's votes; or with "ovo" each pair's f."""
        X = self._prediction_data(X)
        if len(self.classes_) > 2 and self.decision_function_shape == "ovr":
            return self._predictor.votes(X, self._threads_for(X))
        scores = self._predictor.scores(X, self._threads_for(X))
        return scores if len(self.classes_) > 2 else -scores[:, 0]

    @property
    def probA_(self) -> Array:
        """The slope of each pair's sigmoid, as in scikit-learn; empty without `probability`."""
        return self._sigmoid_terms(0)

    @property
    def probB_(self) -> Array:
        """The constant of each pair's sigmoid, as in scikit-learn; empty without `probability`."""
        return self._sigmoid_terms(1)

    def _sigmoid_terms(self, index: int) -> Array:
        self._require_fitted()
        return np.empty(0) if self._predictor.sigmoids is None else -self._predictor.sigmoids[index]

    def _gives_probabilities(self) -> bool:
        return bool(self.probability) and ("_predictor" not in vars(self) or self._predictor.sigmoids is not None)

    def _separate(self, space: Space, rows: Indices, signs: Array, weights: Array, n_threads: int) -> dual.Solution:
        if abs(signs.sum()) == len(signs):  # a class with no weight loses everywhere
            return dual.Solution(np.zeros(len(rows)), float(np.sign(signs.sum())), 0.0, [], 0, True)
        bounds = float(self.C) * weights[rows]
        if math.isfinite(self.C) and np.isinf(bounds).any():
            raise FloatingPointError
        lower, upper = np.where(signs < 0, -bounds, 0), np.where(signs > 0, bounds, 0)
        problem = dual.Problem(space.gram(rows, n_threads), signs, lower, upper, 0.0)
        solution = dual.solve(problem, float(self.tol), self._step_limit(len(rows)))
        if math.isinf(self.C) and self.max_iter < 0 and not solution.converged and not deadline.expired():
            raise dual.Inseparable
        return solution

    def _sigmoid(
        self, space: Space, rows: Indices, signs: Array, weights: Array, n_threads: int, seed: int
    ) -> tuple[float, float]:
        if not self.probability or abs(signs.sum()) == len(signs):
            return 1e3, 0.0
        gram = space.gram(rows, n_threads)

        def score(fitted: Indices, held_out: Indices) -> Array:
            solution = self._separate(space, rows[fitted], signs[fitted], weights, n_threads)
            used = solution.multipliers != 0
            return gram.product(held_out)(fitted[used], solution.multipliers[used]) + solution.intercept

        return platt.fit_sigmoid(platt.held_out_scores(signs, score, seed), signs, weights[rows])
