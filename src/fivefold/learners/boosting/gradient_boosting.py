"""Gradient boosting: a sum of small trees, each a damped Newton step on the loss of those before it.

Minimises the weighted sum of loss(y, F(x)) plus l2/2 times each tree's squared leaf values (Friedman, 2001; Chen and
Guestrin, 2016), growing leaf by leaf on binned features (Ke et al., 2017). A tree costs about rows x features x the log
of its leaves. Departures: gradients are summed in fixed point, so the model does not depend on the threads; a step in
log odds is bounded, and needs some doubt left in its leaf; early stopping keeps the best round, not the last.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.estimator import Classifier, Regressor, TrainingData, is_in_shards
from fivefold.base.parameters import FLAG, NONE, one_of, real, seed_from, whole
from fivefold.base.targets import require_two_classes
from fivefold.base.tree_parameters import MAX_FEATURES, ROW_COUNT, TreeEstimator, feature_count, limit, row_count
from fivefold.base.watch import Stages, Watch
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.engines.trees.bin_cache import bins_of
from fivefold.engines.trees.binning import Binned
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.gradient.grow import Limits
from fivefold.engines.trees.gradient.grower import Grower, GrownTree, flatten
from fivefold.engines.trees.gradient.search import CATEGORY_ROWS
from fivefold.learners.boosting import losses
from fivefold.learners.boosting.rounds import History, boost
from fivefold.learners.boosting.watching import RunningScores, stages_of

_ROWS_FOR_EARLY_STOPPING = 10_000
_DIVERGED = 1.5  # times the first loss; sampling rows can add a little to it


class _GradientBoosting(TreeEstimator):
    _rules: ClassVar = {
        "learning_rate": real(0, ends="()"),
        "n_estimators": whole(1),
        "max_leaf_nodes": whole(2) | NONE,
        "max_depth": whole(1) | NONE,
        "min_samples_split": ROW_COUNT,
        "min_samples_leaf": ROW_COUNT,
        "l2_regularization": real(0),
        "subsample": real(0, 1, "(]"),
        "max_features": MAX_FEATURES,
        "max_bins": whole(2, 255),
        "early_stopping": one_of("auto") | FLAG,
        "validation_fraction": real(0, 1, "()") | whole(1),
        "n_iter_no_change": whole(1) | NONE,
        "tol": real(0),
        "verbose": whole(0) | FLAG,
    }
    _predictor: TreeEnsemble

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add trees for `n_estimators` rounds, or until early stopping. `X` may be sparse, or in Dask's shards."""
        if is_in_shards(X):
            return self._fit_in_shards(X, y, sample_weight)
        self._fit_watched(X, y, sample_weight, None)
        return self

    def _fit_watched(self, X: Any, y: Any, sample_weight: Any, watch: Watch | None) -> Stages:
        data = self._training_data(X, y, sample_weight, keep_sparse=True)
        seed, n_threads, n_rows = seed_from(self.random_state), thread_count(self.n_jobs), len(data.y)
        weights, mean_weight = self._signed_weights(data, seed)
        loss = self._make_loss(data.y, weights)
        limits = self._limits(n_rows, mean_weight, loss)
        rarest = min(CATEGORY_ROWS, limits.min_rows)
        settings = self.max_bins, n_threads, rarest
        binned = bins_of(data.X, data.categorical, data.weights, *settings, by_row=True, with_rare=True)
        del data  # it may hold a copy of X

        return self._boost(Grower(binned, weights, n_rows, limits, n_threads), loss, loss, binned, limits, seed, watch)

    def _boost(
        self, grower: Any, rows: Any, loss: losses.Loss, binned: Binned, limits: Limits, seed: int, watch: Watch | None
    ) -> Stages:
        """`rows` writes the gradients. It is `loss` itself, unless the rows are in shards."""
        self.do_early_stopping_ = bool(loss.weights.min() < 0)
        running, a_round = watch and RunningScores(watch), len(loss.baseline)

        def joined(trees: list[GrownTree]) -> tuple[TreeEnsemble, NDArray[np.float64]]:
            flat = flatten(trees, binned)
            parts = flat.cover, flat.values * loss.unit, loss.baseline, loss.link, self.n_features_in_
            return TreeEnsemble(*flat.nodes, *parts), flat.gains

        def goes_on(history: History, is_last: bool = False) -> bool:
            done = len(history.trees) // a_round
            if self.verbose and not is_last:
                self._print_round(loss, history)
            if not running or done == running.n_rounds or (done < running.watch.next_step and not is_last):
                return True
            return running.show(done, joined(history.trees[running.n_rounds * a_round :])[0])

        history = boost(grower, rows, self.n_estimators, self.learning_rate, seed, self._has_stalled, goes_on)
        goes_on(history, is_last=True)

        self._record(history, loss)
        model, gains = joined(history.trees[: self.n_estimators_ * a_round])
        if not (np.isfinite(model.values).all() and np.isfinite(gains).all()):
            raise InputError(f"boosting diverged with learning_rate={self.learning_rate}; use a smaller one")
        if history.fitted_losses[-1] > _DIVERGED * history.fitted_losses[0] > 0:
            advice = f"its training loss rose with learning_rate={self.learning_rate}; use a smaller one"
            warn_user(f"{type(self).__name__} diverged: {advice}", ConvergenceWarning)
        self.max_features_ = feature_count(self.max_features, self.n_features_in_)
        self.is_categorical_ = binned.categorical != 0
        self.feature_importances_ = gains / (gains.sum() or 1.0)
        self._predictor = model
        return stages_of(model, a_round)

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> losses.Loss:
        raise NotImplementedError

    def _signed_weights(self, data: TrainingData, seed: int) -> tuple[NDArray[np.float32], float]:
        """Weights scaled to a mean of 1 and negative in the held-out rows; and the mean that they had."""
        weights, mean = losses.relative_weights(data.weights, len(data.y))
        if self._stops_early(len(data.y)):
            weights[self._held_out_rows(data.y, weights, seed)] *= -1
        return weights, mean

    def _stops_early(self, n_rows: int) -> bool:
        is_wanted = n_rows > _ROWS_FOR_EARLY_STOPPING if self.early_stopping == "auto" else self.early_stopping
        return bool(is_wanted and self.n_iter_no_change is not None)

    def _held_out_rows(self, y: NDArray[Any], weights: NDArray[np.float32], seed: int) -> NDArray[np.int32]:
        """A random share of each class, which leaves every class at least one row to fit."""
        rows = np.flatnonzero(weights).astype(np.int32)
        np.random.default_rng(seed).shuffle(rows)
        n_wanted = min(row_count(self.validation_fraction, len(rows)), len(rows) - 1)
        first_of_class = np.zeros(1, np.intp)
        if isinstance(self, Classifier):
            labels = y[rows].astype(np.min_scalar_type(len(self.classes_)))
            rows, sizes = rows[np.argsort(labels, kind="stable")], np.bincount(labels)
            first_of_class = np.cumsum(sizes) - sizes
        places = np.arange(1, n_wanted + 1) * len(rows) // max(n_wanted, 1) - 1
        return rows[places[~np.isin(places, first_of_class)]]

    def _limits(self, n_rows: int, mean_weight: float, loss: losses.Loss) -> Limits:
        min_rows = row_count(self.min_samples_leaf, n_rows)
        return Limits(
            max_leaves=limit(self.max_leaf_nodes),
            max_depth=limit(self.max_depth),
            min_rows_to_split=row_count(self.min_samples_split, n_rows),
            min_rows=min_rows,
            min_hessian=loss.min_hessian(min_rows),
            l2=min(self.l2_regularization / mean_weight, 1e30),
            features_a_node=feature_count(self.max_features, self.n_features_in_),
            n_features=self.n_features_in_,
            row_fraction=float(self.subsample),
        )

    def _has_stalled(self, held_out: list[float]) -> bool:
        """Whether none of the last rounds beat the one before them, by `tol` times the fall in loss so far.

        Not times the loss itself, which a few outliers can make as large as they like.
        """
        if not self.do_early_stopping_ or len(held_out) <= self.n_iter_no_change:
            return False
        reference, *recent = held_out[-self.n_iter_no_change - 1 :]
        return not min(recent) < reference - self.tol * (held_out[0] - min(held_out))

    def _print_round(self, loss: losses.Loss, history: History) -> None:
        """Every tenth round; or with `verbose` above 1, each."""
        done = len(history.fitted_losses) - 1
        if done and (self.verbose > 1 or done % 10 == 0):
            line = f"round {done}: loss {loss.means(history.fitted_losses[-1:], held_out=False)[0]:.6g}"
            if self.do_early_stopping_:
                line += f", held out {loss.means(history.held_out_losses[-1:], held_out=True)[0]:.6g}"
            print(line, flush=True)

    def _record(self, history: History, loss: losses.Loss) -> None:
        self.n_iter_ = self.n_estimators_ = len(history.fitted_losses) - 1
        self.n_trees_per_iteration_ = len(loss.baseline)
        self.train_score_ = loss.means(history.fitted_losses[1:], held_out=False)
        self.validation_score_ = loss.means(
            history.held_out_losses[1:] if self.do_early_stopping_ else [], held_out=True
        )
        if self.do_early_stopping_:
            self.n_estimators_ = int(np.argmin(history.held_out_losses[1:])) + 1

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaf of each row in each tree: (rows, rounds), and for a classifier (rows, rounds, trees a round)."""
        X = self._prediction_data(X, keep_sparse=True)
        leaves = self._predictor.leaves(X, self._threads_for(X))
        a_round = len(self._predictor.baseline)
        return leaves.reshape(len(leaves), -1, a_round) if isinstance(self, Classifier) else leaves

    def _staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        X, model = self._prediction_data(X, keep_sparse=True), self._predictor
        scores, n_outputs = np.tile(model.baseline, (X.shape[0], 1)), len(model.baseline)
        for first in range(0, len(model.roots), n_outputs):
            one_round = model.part(first, first + n_outputs)
            scores = scores + model.values[one_round.left[one_round.leaves(X) + one_round.roots], 0]
            yield scores.copy()


class GradientBoostingClassifier(_GradientBoosting, Classifier):
    """Gradient-boosted trees for two or more classes, on the log loss. See docs/trees.md for the parameters."""

    _rules: ClassVar = {"loss": one_of("log_loss")}

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: int | float | str | None = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        early_stopping: bool | str = "auto",
        validation_fraction: int | float = 0.1,
        n_iter_no_change: int | None = 10,
        tol: float = 1e-7,
        class_weight: Any = None,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _training_data(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> TrainingData:
        data = super()._training_data(X, y, sample_weight, **options)
        require_two_classes(self.classes_, "boosting")
        self.n_classes_ = len(self.classes_)
        return data._replace(weights=self._with_class_weight(data.y, data.weights))

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> losses.Loss:
        return losses.LogLoss(y, len(self.classes_), weights)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The log odds of the second class; or, for more than two, each class's score before the softmax."""
        X = self._prediction_data(X, keep_sparse=True)
        return _squeezed(self._predictor.scores(X, self._threads_for(X)))

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """`decision_function` after each round."""
        return map(_squeezed, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """`predict_proba` after each round."""
        return (self._predictor.apply_link(scores) for scores in self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return (self.classes_[p.argmax(axis=1)] for p in self.staged_predict_proba(X))


class GradientBoostingRegressor(_GradientBoosting, Regressor):
    """Gradient-boosted trees for a number. See docs/trees.md for the parameters."""

    _rules: ClassVar = {
        "loss": one_of("squared_error", "absolute_error", "huber", "quantile"),
        "alpha": real(0, 1, "()"),
        "quantile": real(0, 1, "()") | NONE,
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        alpha: float = 0.9,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: int | float | str | None = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        early_stopping: bool | str = "auto",
        validation_fraction: int | float = 0.1,
        n_iter_no_change: int | None = 10,
        tol: float = 1e-7,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> losses.Loss:
        if self.loss == "squared_error":
            return losses.SquaredError(y, weights)
        if self.loss == "absolute_error":
            return losses.Pinball(y, weights, 0.5, factor=2.0)
        if self.loss == "huber":
            return losses.Huber(y, weights, self.alpha)
        return losses.Pinball(y, weights, self.quantile or self.alpha)

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """`predict` after each round."""
        return map(_squeezed, self._staged_scores(X))


def _squeezed(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return scores[:, 0] if scores.shape[1] == 1 else scores
