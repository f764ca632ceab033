"""The perceptron (Rosenblatt, 1958). With y = ±1, visit the rows in turn, and at each mistake

    if y (w·x + b) ≤ 0:    w ← w + η y x,    b ← b + η y.

This is gradient descent on Σ max(0, -y (w·x + b)). If a plane separates the classes by a margin γ, and no row is longer
than R, it ends after at most (R / γ)² mistakes (Novikoff, 1962). If none does, the weights wander for ever. The pocket
(Gallant, 1990) then keeps the best that it has met, and the averaged perceptron (Freund and Schapire, 1999) their mean.

An epoch costs one multiplication for each stored cell and class. Of three or more, each is set against the rest.
"""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.estimator import TrainingData
from fivefold.base.parameters import NONE, one_of, real, seed_from
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import parallel_map, thread_count
from fivefold.learners.linear.model import LinearClassifier
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.learners.neural.epochs import EpochLearner, Progress, Rows
from fivefold.learners.neural.mistakes import LONGEST_SURVIVOR, TOTAL, WEIGHTS, Steps, Table, learn_pass, shuffle
from fivefold.learners.neural.predictors import PerceptronPredictor

_FEWEST_CELLS_FOR_THREADS = 2**16
_ROWS_FOR_THE_SPREAD = 1000


class _Plane(NamedTuple):
    """One class against the rest."""

    coefficients: NDArray[np.float64]  # the intercept last
    losses: list[float]
    converged: bool


class Perceptron(EpochLearner, LinearClassifier):
    """A linear classifier that learns from its mistakes, on dense or sparse input.

    `variant` says which weights make the model: the last ("plain"), those with the fewest training errors ("pocket"),
    or the mean over all steps ("averaged"), which usually predicts best.

    Fitted: `classes_`, `coef_` (one row for two classes, else one for each), `intercept_`, `n_iter_`, `t_`, and
    `loss_curve_`: the mean of max(0, -y (w·x + b)) during each epoch, summed over the rows of `coef_`.
    """

    _rules: ClassVar = {
        "penalty": NONE | one_of("l2", "l1", "elasticnet"),
        "l1_ratio": real(0, 1),
        "tol": NONE | real(0),
        "eta0": real(0, math.inf, "()"),
        "variant": one_of("plain", "pocket", "averaged"),
    }
    _states: NDArray[np.float64] | None  # of each plane, between calls of `partial_fit`
    _n_steps: int  # in their totals
    loss_curve_: list[float]
    t_: float

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        variant: str = "plain",
    ) -> None:
        self._keep_parameters(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, coef_init: Any = None, intercept_init: Any = None
    ) -> Self:
        """Learn from the mistakes. `coef_init` and `intercept_init` are where to start, if not from zero."""
        return self._learn(self._fit_data(X, y, sample_weight), False, coef_init, intercept_init)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch on these rows. The first call lists all the `classes`."""
        if isinstance(self.class_weight, str):
            raise InputError("partial_fit cannot balance classes that it has not seen; give class_weight as a dict")
        return self._learn(self._partial_fit_data(X, y, sample_weight, classes), is_partial=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The label with the highest score for each row."""
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(np.intp)]

    def _gives_probabilities(self) -> bool:
        return False

    def _learn(self, data: TrainingData, is_partial: bool, coef: Any = None, intercept: Any = None) -> Self:
        targets.require_two_classes(self.classes_, type(self).__name__)
        data = data._replace(weights=self._with_class_weight(data.y, data.weights))
        table = Table.of(data.X, data.y, np.ones(len(data.y)) if data.weights is None else data.weights)
        positives = range(len(self.classes_)) if len(self.classes_) > 2 else [1]
        states, n_steps = self._start(len(positives), is_partial)
        _start_from("coef_init", coef, states[:, WEIGHTS, :-1])
        _start_from("intercept_init", intercept, states[:, WEIGHTS, -1])
        random = np.random.default_rng([seed_from(self.random_state), int(self.t_)])
        rows, held = self._split(data, random)
        seed, n_epochs = int(random.integers(2**62)), 1 if is_partial else self.max_iter

        def learn(index: int) -> _Plane:
            with np.errstate(all="ignore"):
                return self._learn_plane(
                    data.X, table, positives[index], rows, held, states[index], n_steps, n_epochs, seed
                )

        n_threads = thread_count(self.n_jobs) if data.X.size >= _FEWEST_CELLS_FOR_THREADS else 1
        planes = parallel_map(learn, range(len(positives)), n_threads)

        self._predictor = _predictor_of(np.array([plane.coefficients for plane in planes]), data.X)
        self.n_iter_ = max(len(plane.losses) for plane in planes)
        curves = [plane.losses + plane.losses[-1:] * (self.n_iter_ - len(plane.losses)) for plane in planes]
        self.loss_curve_ += np.sum(curves, axis=0).tolist()
        self.t_ += self.n_iter_ * len(rows)
        self._states, self._n_steps = (states, n_steps + len(rows)) if is_partial else (None, 0)
        self._converged = all(plane.converged for plane in planes)
        self._warn_unless(self._converged or is_partial or self.tol is None, "raise max_iter or tol")
        return self

    def _start(self, n_planes: int, is_partial: bool) -> tuple[NDArray[np.float64], int]:
        """From zero, or from where the last fit ended."""
        states = np.zeros((n_planes, 4, self.n_features_in_ + 1))
        if not self.__sklearn_is_fitted__():
            self.t_, self.loss_curve_ = 1.0, []
        elif is_partial and self._states is not None:
            states[:] = self._states
            return states, self._n_steps
        else:
            states[:, WEIGHTS] = np.column_stack([self.coef_, self.intercept_])
        return states, 0

    def _learn_plane(
        self,
        X: Any,
        table: Table,
        positive: int,
        rows: Rows,
        held: Rows,
        state: NDArray[np.float64],
        n_steps: int,
        n_epochs: int,
        seed: int,
    ) -> _Plane:
        order, steps, losses = rows.copy(), self._steps(), []
        progress, total_weight = Progress(self.tol or 0), table.weights[rows].sum()
        kept, X_held = state[WEIGHTS].copy(), X[held]
        if steps.has_pocket and self.__sklearn_is_fitted__():
            kept = np.append(self.coef_[positive % len(self.coef_)], self.intercept_[positive % len(self.coef_)])

        def error_rate(coefficients: NDArray[np.float64], judged: Rows) -> float:
            plane = LinearPredictor(coefficients[None, :-1], coefficients[-1:], "identity")
            scores = plane.scores(X_held)[:, 0] if judged is held else plane.scores(X)[judged, 0]
            return float(np.average((scores > 0) != (table.labels[judged] == positive), weights=table.weights[judged]))

        least_error = error_rate(kept, rows) if steps.has_pocket and kept.any() else math.inf
        for epoch in range(n_epochs):
            if self.shuffle:
                shuffle(order, seed + epoch)
            losses.append(learn_pass(table, order, positive, steps, state) / total_weight)
            n_steps += len(rows)
            if not (math.isfinite(losses[-1]) and np.isfinite(state).all()):
                raise InputError("the data holds numbers too large for Perceptron; rescale it")
            if not steps.has_pocket:
                kept = state[TOTAL] / n_steps if self.variant == "averaged" else state[WEIGHTS]
            else:  # the ratchet: a long run without a mistake is only a hint, so count the errors
                for candidate in state[[WEIGHTS, LONGEST_SURVIVOR]]:
                    if candidate.any() and (error := error_rate(candidate, rows)) < least_error:
                        kept, least_error = candidate, error
            progress.is_best(error_rate(kept, held) if len(held) else losses[-1])
            if self.tol is not None and progress.stalled >= self.n_iter_no_change:
                return _Plane(kept, losses, True)
            if deadline.expired():
                break
        return _Plane(kept, losses, False)

    def _steps(self) -> Steps:
        rate, alpha = float(self.eta0), float(self.alpha) if self.penalty else 0.0
        ratio = {"l1": 1.0, "l2": 0.0}.get(self.penalty, float(self.l1_ratio))
        shrinkage = max(0.0, 1 - rate * alpha * (1 - ratio))
        return Steps(rate, rate * bool(self.fit_intercept), shrinkage, rate * alpha * ratio, self.variant == "pocket")

    def _assign(self, name: str, field: str, value: Any) -> None:
        super()._assign(name, field, value)
        self._states = None

    def _check_loaded(self) -> None:
        super()._check_loaded()
        states, (n_planes, width) = vars(self).get("_states"), self._predictor.slopes.shape
        self._require_loaded(states is None or np.shape(states) == (n_planes, 4, width + 1), "state")


def _start_from(name: str, given: Any, weights: NDArray[np.float64]) -> None:
    if given is None:
        return
    values = targets.finite_numbers(given, name)
    if values.squeeze().shape != weights.squeeze().shape:
        raise InputError(f"{name} must have shape {weights.shape}, not {values.shape}")
    weights[:] = values.reshape(weights.shape)


def _predictor_of(coefficients: NDArray[np.float64], X: Any) -> PerceptronPredictor:
    link: Any = "softmax" if len(coefficients) > 1 else "sigmoid"
    predictor = PerceptronPredictor(np.ascontiguousarray(coefficients[:, :-1]), coefficients[:, -1].copy(), link, 1.0)
    sample = X[np.arange(0, X.shape[0], 1 + X.shape[0] // _ROWS_FOR_THE_SPREAD)]
    spread = float(np.abs(predictor.scores(sample)).mean())
    predictor.spread = spread if 0 < spread < math.inf else 1.0
    return predictor
