"""Support vector machines with no kernel, for many rows or many sparse columns. With f(x) = w·x + b, minimise

    ½ ‖w‖² + C Σ weight loss,

where the loss is max(0, 1 - y f(x)) for labels y = ±1, max(0, |y - f(x)| - ε) for a target, or the square of either.
That is `linear_problem`, divided by C Σ weight. Wide or small data goes to `linear_descent` first; the rest, and what
that has not finished in a few dozen passes, to `linear_newton`. The cost is some dozens of passes over X.

Unlike LIBLINEAR we never penalise the intercept, so the hinge gives the model of `SVC(kernel="linear")`.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import Regressor
from fivefold.base.parameters import FLAG, one_of, real, whole
from fivefold.base.targets import require_two_classes
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import parallel_map
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.learners.linear.model import LinearClassifier, LinearModel
from fivefold.learners.svm import linear_descent, linear_newton
from fivefold.learners.svm.linear_problem import LinearProblem, Plane
from fivefold.learners.svm.units import centre_and_spread

_FEWEST_VALUES_FOR_THREADS = 2**15
_WIDE = 200  # columns, beyond which Newton's steps are dear
_PASSES_OF_DESCENT = 60
_FEWEST_PASSES_WORTH_TRYING = 25
# Multiplications in the time that Python takes over Newton's steps on any data, for a squared loss and for the others.
_WORK_OF_SMOOTH_CALLS, _WORK_OF_CORNERED_CALLS = 2**22, 2**25


class _LinearMachine(LinearModel):
    _rules: ClassVar = {
        "C": real(0, math.inf, "()"),
        "dual": FLAG | one_of("auto"),
        "intercept_scaling": real(0, math.inf, "()"),
        "verbose": whole(0) | FLAG,
        "max_iter": whole(1),
    }

    def _strength(self, weights: Array) -> float:
        """Of the penalty, beside the mean loss."""
        strength = 1 / float(self.C) / float(weights.sum())
        if not 1e-300 < strength < 1e300:
            raise InputError(f"C times the total weight of the rows is out of range; bring C={self.C:g} nearer to 1")
        return strength

    def _solve(self, design: Design, problem_of: Callable[[int], LinearProblem], count: int) -> list[Plane]:
        """Solve some problems on the same rows, and note how it went."""
        passes = (_WORK_OF_SMOOTH_CALLS if "squared" in self.loss else _WORK_OF_CORNERED_CALLS) / design.n_values
        is_wide, is_small = design.n_columns > _WIDE, passes > _FEWEST_PASSES_WORTH_TRYING
        descends = vars(self).get("penalty") != "l1" and (is_wide or is_small)
        rows = linear_descent.ShiftedRows.of(design) if descends else None
        tol, limit = float(self.tol), min(int(self.max_iter), 2**62)

        def begin(index: int) -> Plane:
            if rows is None:
                return Plane(np.zeros((1, design.width)), padded(np.zeros(design.n_rows)), 0, False)
            with np.errstate(all="ignore"):
                budget = min(max(passes, _PASSES_OF_DESCENT * is_wide), (limit + 1) // 2)
                return linear_descent.solve(design, rows, problem_of(index), tol, budget, on_trial=not is_wide)

        planes = parallel_map(
            begin, range(count), design.n_threads if descends and design.n_values > _FEWEST_VALUES_FOR_THREADS else 1
        )
        for index, plane in enumerate(planes):
            if not plane.converged and not (plane.n_steps and deadline.expired()):
                planes[index] = linear_newton.solve(design, problem_of(index), plane, tol, limit)
        self.n_iter_ = max(plane.n_steps for plane in planes)
        self._warn_unless(all(plane.converged for plane in planes), "raise max_iter or tol, or lower C")
        return planes


class LinearSVC(_LinearMachine, LinearClassifier):
    """The plane with the widest margin, on dense or sparse input. With more classes, one for each against the rest.

    `loss` is "squared_hinge" or "hinge". `penalty="l1"` puts ‖w‖₁ for ½ ‖w‖², with the squared hinge only. `dual`,
    `intercept_scaling`, `verbose` and `random_state` are accepted and have no effect.

    Fitted: `classes_`, `coef_`, `intercept_`, `n_iter_`, and `margin_`: 1 / ‖w‖ for each plane.
    """

    _rules: ClassVar = {
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "multi_class": one_of("ovr"),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the plane between two classes; or with more, each class's against the rest."""
        data = self._training_data(X, y, sample_weight, check_finite=False)
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise InputError("penalty='l1' needs loss='squared_hinge'")
        require_two_classes(self.classes_, "LinearSVC")
        data = data._replace(weights=self._with_class_weight(data.y, data.weights))
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        shares, strength = padded(weights / weights.sum()), self._strength(weights)
        penalties = (strength, 0.0) if self.penalty == "l1" else (0.0, strength)
        bound, softness = (1.0, 0.0) if self.loss == "hinge" else (math.inf, 0.5)
        is_binary = len(self.classes_) == 2

        def against_the_rest(index: int) -> LinearProblem:
            signs = padded(np.where(data.y == index + is_binary, 1.0, -1.0))
            lower, upper = np.where(signs < 0, -bound, 0), np.where(signs > 0, bound, 0)
            return LinearProblem(signs, shares, lower, upper, 0.0, softness, *penalties)

        with self._solving(data) as design:
            planes = self._solve(design, against_the_rest, 1 if is_binary else len(self.classes_))
            coefficients = design.unshifted(np.concatenate([plane.coefficients for plane in planes]))
            self._store(coefficients, "sigmoid" if is_binary else "softmax")
        return self

    @property
    def margin_(self) -> Any:
        """1 / ‖`coef_`‖, the distance from the plane to the margin's edge; past two classes, one for each."""
        with np.errstate(divide="ignore"):
            margins = 1 / np.linalg.norm(self.coef_, axis=1)
        return margins if len(margins) > 1 else float(margins[0])

    def _gives_probabilities(self) -> bool:
        return False


class LinearSVR(_LinearMachine, Regressor):
    """The flattest plane that stays within `epsilon` of most targets, on dense or sparse input.

    `loss` is "epsilon_insensitive" or "squared_epsilon_insensitive". With `scale_target=True`, `C` and `epsilon` apply
    to the target over its standard deviation. `dual`, `intercept_scaling`, `verbose` and `random_state` have no effect.

    Fitted: `coef_`, `intercept_` and `n_iter_`.
    """

    _rules: ClassVar = {
        "epsilon": real(0),
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
        "scale_target": FLAG,
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        scale_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the plane."""
        data = self._training_data(X, y, sample_weight, check_finite=False)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        with self._solving(data) as design:
            # The solvers see a standardised target, so that `tol` means the same in any unit.
            centre, spread = centre_and_spread(data.y, weights)
            centre *= design.has_intercept
            unit = 1.0 if self.scale_target else spread
            bound, softness = (1.0, 0.0) if self.loss == "epsilon_insensitive" else (math.inf, 0.5)
            l2 = (1.0 if softness else unit) * self._strength(weights)
            targets, shares = padded((data.y - centre) / spread), padded(weights / weights.sum())
            bounds = np.full(len(targets), bound)
            problem = LinearProblem(targets, shares, -bounds, bounds, float(self.epsilon) / unit, softness, 0.0, l2)
            coefficients = design.unshifted(self._solve(design, lambda _: problem, 1)[0].coefficients) * spread
            coefficients[:, -1] += centre
            self._store(coefficients, "identity")
        return self

    @property
    def intercept_(self) -> Array:
        """An array of one, as in scikit-learn, although `coef_` is flat."""
        self._require_fitted()
        return self._predictor.intercepts

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._assign("intercept_", "intercepts", value)

    def _has_flat_coef(self) -> bool:
        return True
