"""What the two multilayer perceptrons share: preparing the rows, and the epochs."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fivefold.base import catalog, parameters
from fivefold.base.estimator import Regressor, TrainingData
from fivefold.base.parameters import FLAG, one_of, real, seed_from, whole
from fivefold.base.watch import Stages, Watch
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.engines.neural import objectives
from fivefold.engines.neural.backpropagation import Descent, Examples
from fivefold.engines.neural.forward import LARGEST_INPUT, scores_of
from fivefold.engines.neural.network import ACTIVATIONS, Matrix, new_network, packed, random_weights, unpacked
from fivefold.engines.neural.updates import ADAM, AVERAGE, MOMENTUM, NESTEROV, WEIGHTS, Rule
from fivefold.engines.optimize import lbfgs
from fivefold.learners.neural.coefficients import LayeredModel
from fivefold.learners.neural.epochs import EpochLearner, Progress, Rows
from fivefold.learners.neural.predictors import Link, NetworkPredictor

_USUAL_BATCH = 200
_MOST_WEIGHTS = 2**28  # a fit holds some eight copies of them
_LEAST_ADAPTED_RATE = 1e-6
_LOSSES = {
    "identity": objectives.SQUARED,
    "exp": objectives.POISSON,
    "logistic": objectives.LOGISTIC,
    "softmax": objectives.SOFTMAX,
}
SIZES = parameters.Rule(
    "a list of them",
    lambda sizes: isinstance(sizes, list | tuple | range | np.ndarray) and all(map(whole(1).accepts, sizes)),
)


class Output(NamedTuple):
    """The last layer's part of a `NetworkPredictor`, and what it is to learn."""

    link: Link
    centres: NDArray[np.float64]
    scales: NDArray[np.float64]
    targets: Matrix


def takes_steps(estimator: Any) -> bool:
    return estimator.solver != "lbfgs"


def require_few_weights(sizes: list[int]) -> None:
    if (n_weights := sum(map(math.prod, pairwise(sizes)))) > _MOST_WEIGHTS:
        raise InputError(f"layers of {sizes} units make {n_weights:,} weights; the limit is {_MOST_WEIGHTS:,}")


class Multilayer(EpochLearner, LayeredModel):
    _rules: ClassVar = {
        "hidden_layer_sizes": whole(1) | SIZES,
        "activation": one_of(*ACTIVATIONS),
        "solver": one_of("adam", "sgd", "lbfgs"),
        "batch_size": one_of("auto") | whole(1),
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "learning_rate_init": real(0, math.inf, "()"),
        "power_t": real(0),
        "tol": real(0),
        "momentum": real(0, 1),
        "nesterovs_momentum": FLAG,
        "beta_1": real(0, 1, "[)"),
        "beta_2": real(0, 1, "[)"),
        "epsilon": real(0, math.inf, "()"),
        "n_iter_no_change": real(1, math.inf, "[]"),
        "max_fun": whole(1),
        "dropout": real(0, 1, "[)"),
        "weight_decay": real(0),
        "average": FLAG | whole(1),
    }
    _n_steps: int
    _weight_seen: float
    t_: int
    loss_curve_: list[float]
    best_loss_: float | None
    validation_scores_: Any
    best_validation_score_: float | None

    @property
    def _inputs(self) -> tuple[catalog.Input, ...]:
        """The catalog leaves this out, because `train` does better to give a network the scores of a text."""
        return ("sparse",)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network from random weights; with `warm_start`, from those of the last fit."""
        return self._learn(self._fit_data(X, y, sample_weight, check_finite=False), is_partial=False)

    def _fit_watched(self, X: Any, y: Any, sample_weight: Any, watch: Watch) -> Stages:
        stages: dict[int, NetworkPredictor] = {}

        def goes_on(predictor: Callable[[], NetworkPredictor], is_last: bool) -> bool:
            if self.n_iter_ < watch.next_step and not is_last:
                return True
            stages[self.n_iter_] = stage = predictor()
            return watch.see(self.n_iter_, replace(stage).predict(watch.X))  # a copy, so that none keeps a cache

        self._learn(self._fit_data(X, y, sample_weight, check_finite=False), is_partial=False, goes_on=goes_on)
        return stages.__getitem__

    def _output(self, data: TrainingData, weights: NDArray[np.float64]) -> Output:
        raise NotImplementedError

    def _held_out_score(self, scores: NDArray[np.float64], targets: Any, weights: NDArray[np.float64]) -> float:
        raise NotImplementedError

    def _learn(self, data: TrainingData, is_partial: bool, goes_on: Callable[..., bool] | None = None) -> Self:
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        output = self._output(data, weights)
        examples = Examples(self._in_float32(data.X), output.targets, weights, _LOSSES[output.link])
        if not self.__sklearn_is_fitted__():
            self.t_, self.loss_curve_, self._memory, self._weight_seen = 0, [], None, 0.0
        random = np.random.default_rng([seed_from(self.random_state), self.t_])
        rows, held = self._split(data, random) if takes_steps(self) else (np.flatnonzero(weights), np.arange(0))
        held_out = _held_out(examples, rows, held) if len(held) else None

        batch_size = int(self.batch_size) if takes_steps(self) and self.batch_size != "auto" else _USUAL_BATCH
        if len(rows) <= min(batch_size, _USUAL_BATCH) and not (is_partial or self.dropout):
            examples = _merged(examples.take(rows))
            rows = np.arange(len(examples.weights))
        batch_size, mean_weight = min(batch_size, len(rows)), examples.weights[rows].mean()
        examples = examples._replace(weights=examples.weights / mean_weight)
        l2 = float(self.alpha / mean_weight / (batch_size if takes_steps(self) else len(rows)))

        descent = self._start(output, batch_size, random, is_partial)

        def predictor_of(found: Any = descent.memory[AVERAGE]) -> NetworkPredictor:
            layers = [np.array(layer, np.float32) for layer in unpacked(descent.network, found)]
            return NetworkPredictor(layers, self.activation, output.link, output.centres, output.scales)

        watched = goes_on and partial(goes_on, predictor_of)
        self.validation_scores_ = self.best_validation_score_ = self.best_loss_ = None
        self.__dict__.pop("validation_score_", None)
        with np.errstate(all="ignore"):
            if takes_steps(self):
                found, complaint = self._run_epochs(descent, examples, rows, held_out, l2, random, is_partial, watched)
            else:
                found, complaint = self._run_lbfgs(descent, examples, rows, l2)

        self.loss_, self._weight_seen = self.loss_curve_[-1], self._weight_seen + float(weights.sum())
        self._memory, self._n_steps = (descent.memory, descent.n_steps) if is_partial and not complaint else (None, 0)
        self.n_layers_, self.n_outputs_ = len(descent.network.sizes), len(output.scales)
        self.out_activation_ = output.link
        self._predictor = predictor_of(found)
        if complaint and not deadline.expired():
            warn_user(f"{type(self).__name__} {complaint}", ConvergenceWarning)
        return self

    def _in_float32(self, X: Any) -> Any:
        if not max(-X.min(), X.max()) <= LARGEST_INPUT:
            self._require_finite(X)
            raise InputError(f"X holds numbers beyond {LARGEST_INPUT:g}, too large for a network; standardise it")
        return X.astype(np.float32, copy=False)

    def _start(self, output: Output, batch_size: int, random: np.random.Generator, is_partial: bool) -> Descent:
        """From random weights, or from where the last fit ended."""
        hidden = [int(size) for size in np.ravel(self.hidden_layer_sizes)]
        sizes = [self.n_features_in_, *hidden, len(output.scales)]
        require_few_weights(sizes)
        network, earlier = new_network(sizes, self.activation), vars(self).get("_predictor")
        if earlier and (earlier.sizes, earlier.link) != (sizes, output.link):
            raise InputError("a fit cannot go on with other hidden_layer_sizes or another loss; start a new one")
        weights = packed(network, earlier.layers) if earlier else random_weights(network, random)
        descent = Descent(network, weights, batch_size, thread_count(self.n_jobs))
        if is_partial and self._memory is not None:
            descent.memory[:], descent.n_steps = self._memory, self._n_steps
        if earlier:
            for row in (WEIGHTS, AVERAGE):
                _change_units(unpacked(network, descent.memory[row])[-1], earlier, output)
        return descent

    def _run_epochs(
        self,
        descent: Descent,
        examples: Examples,
        rows: Rows,
        held_out: Examples | None,
        l2: float,
        random: np.random.Generator,
        is_partial: bool,
        goes_on: Callable[[bool], bool] | None,
    ) -> tuple[Matrix, str | None]:
        """The weights to keep: the last, or the best on the held-out rows. And what went wrong, if anything."""
        rule, progress = self._rule(l2, math.ceil(len(rows) / descent.batch_size)), Progress(self.tol)
        schedule = self.learning_rate if self.solver == "sgd" else "constant"
        current, seed = descent.memory[AVERAGE], int(random.integers(2**62))
        kept = current.copy()
        if held_out:
            self.validation_score_: list[float] = []
            self.validation_scores_ = []
        for self.n_iter_ in range(1, 2 if is_partial else self.max_iter + 1):  # noqa: B020
            if schedule == "invscaling":
                rule = rule._replace(rate=self.learning_rate_init / (self.t_ + 1) ** self.power_t)
            loss = descent.epoch(examples, random.permutation(rows) if self.shuffle else rows, rule, seed)
            self.t_ += len(rows)
            self.loss_curve_.append(loss)
            if self.verbose:
                print(f"epoch {self.n_iter_}: loss {loss:.6g}")
            if not (math.isfinite(loss) and np.isfinite(current).all()):
                return kept, "diverged; standardise X, or lower learning_rate_init"
            if not held_out:
                progress.is_best(loss)
                kept[:], self.best_loss_ = current, progress.best
            elif progress.is_best(self._validate(descent, held_out)):
                kept[:], self.best_validation_score_ = current, self.validation_scores_[-1]
            if progress.stalled > self.n_iter_no_change and schedule == "adaptive" and rule.rate > _LEAST_ADAPTED_RATE:
                rule, progress.stalled = rule._replace(rate=rule.rate / 5), 0
            is_over = progress.stalled > self.n_iter_no_change or is_partial or deadline.expired()
            if (goes_on and not goes_on(is_over or self.n_iter_ == self.max_iter)) or is_over:
                return kept, None
        return kept, "has not converged; raise max_iter or learning_rate_init, or standardise X"

    def _rule(self, l2: float, n_batches: int) -> Rule:
        method = ADAM if self.solver == "adam" else NESTEROV if self.nesterovs_momentum else MOMENTUM
        momentum, horizon = self.beta_1 if method == ADAM else self.momentum, max(1, n_batches * self.average)
        settings = self.learning_rate_init, momentum, self.beta_2, self.epsilon, l2, self.weight_decay, self.dropout
        return Rule(method, *map(float, (*settings, horizon)))

    def _validate(self, descent: Descent, held_out: Examples) -> float:
        scores = scores_of(descent.network, descent.memory[AVERAGE], held_out.X, thread_count(self.n_jobs))
        self.validation_scores_.append(self._held_out_score(scores, held_out.targets, held_out.weights))
        self.validation_score_.append(objectives.mean_loss(held_out.loss, scores, held_out.targets, held_out.weights))
        return self.validation_score_[-1]

    def _run_lbfgs(self, descent: Descent, examples: Examples, rows: Rows, l2: float) -> tuple[Any, str | None]:
        if self.dropout or self.weight_decay:
            raise InputError("solver='lbfgs' takes no dropout or weight_decay; use alpha, or solver='adam'")
        examples = examples if len(rows) == len(examples.weights) else examples.take(rows)
        start = descent.memory[WEIGHTS].astype(np.float64)
        minimum = lbfgs.minimize(
            lambda weights: descent.gradient(examples, weights, l2), start, self.tol, self.max_iter, self.max_fun
        )
        self.n_iter_ = len(minimum.values)
        self.loss_curve_ += minimum.values
        return minimum.point, None if minimum.converged else "has not converged; raise max_iter, or standardise X"

    def _check_loaded(self) -> None:
        super()._check_loaded()
        fitted, memory = self._predictor, vars(self).get("_memory")
        self._require_loaded(isinstance(fitted, NetworkPredictor), "kind")
        self._require_loaded((fitted.link in ("identity", "exp")) == isinstance(self, Regressor), "link")
        n_weights = new_network(fitted.sizes, fitted.activation).weight_starts[-1]
        self._require_loaded(memory is None or np.shape(memory) == (4, n_weights), "optimiser")


def _change_units(last_layer: Matrix, old: NetworkPredictor, new: Output) -> None:
    """New rows move the targets' mean and spread. Undo that, so that only learning changes a prediction."""
    varied = (old.scales > 0) & (new.scales > 0)  # a constant target has taught the weights nothing
    scales = np.where(varied, new.scales, 1)
    ratios = np.where(varied, old.scales, 1) / scales
    if new.link == "exp":
        last_layer[-1] += np.log(ratios)
    else:
        last_layer *= ratios
        last_layer[-1] += varied * (old.centres - new.centres) / scales


def _held_out(examples: Examples, rows: Rows, held: Rows) -> Examples:
    """The `held` rows, with each cell clipped to the span of its column in the other `rows` and 0.

    A network extrapolates without bound, so one mistyped cell would outweigh the rest and stop the fit at its start.
    """
    X: Any = examples.X
    some = X[held]
    if sparse.issparse(X):
        low, high = (ends.toarray().ravel()[some.indices] for ends in (X[rows].min(axis=0), X[rows].max(axis=0)))
        some.data.clip(np.minimum(low, 0), np.maximum(high, 0), out=some.data)
    else:
        is_learnt = np.bincount(rows, minlength=len(X))[:, None] > 0
        some.clip(X.min(axis=0, initial=0, where=is_learnt), X.max(axis=0, initial=0, where=is_learnt), out=some)
    return Examples(some, examples.targets[held], examples.weights[held], examples.loss)


def _merged(examples: Examples) -> Examples:
    """Each distinct row once, sorted. So in a single batch a weight equals repeating the row, to the last bit."""
    X: Any = examples.X
    cells = np.hstack([X.toarray() if sparse.issparse(X) else X, examples.targets]) + np.float32(0)  # no -0
    _, firsts, groups = np.unique(cells.view(f"V{cells[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return examples.take(firsts)._replace(weights=np.bincount(groups, examples.weights).astype(np.float64))
