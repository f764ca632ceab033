"""Gradient boosting of symmetric trees, in which all the nodes of a level make the same test (Kohavi and Li, 1995).

Minimises the same objective as `gradient_boosting`. Sharing tests, and choosing them with some noise (Prokhorenkova et
al., 2018), makes each tree weaker and their sum smoother, which pays on small and noisy tables. One tree serves all the
classes. A tree costs about rows x features x half its depth. Departures: a category is tested a level at a time, and
the rounds run on one thread.
"""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Classifier, Regressor
from fivefold.base.parameters import real, seed_from, whole
from fivefold.base.targets import require_two_classes
from fivefold.base.tree_parameters import MAX_FEATURES, TreeEstimator, feature_count
from fivefold.base.watch import Stages, Watch
from fivefold.core import deadline
from fivefold.core.spans import aligned_zeros
from fivefold.core.team import Member
from fivefold.core.threads import thread_count
from fivefold.engines.trees.bin_cache import bins_of
from fivefold.engines.trees.byte_codes import MAX_BYTE_CODE
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.symmetric.expand import Symmetric, expand
from fivefold.engines.trees.symmetric.grow import Room, Shape, lay_out
from fivefold.learners.boosting import losses
from fivefold.learners.boosting.symmetric_rounds import Fit, run_rounds
from fivefold.learners.boosting.watching import RunningScores, stages_of

_WORK_OF_A_CALL = 2**25  # additions to histograms, between looks at the clock


class _SymmetricBoosting(TreeEstimator):
    _rules: ClassVar = {
        "learning_rate": real(0, 1, "(]"),
        "n_estimators": whole(1),
        "max_depth": whole(1, 10),
        "l2_regularization": real(0),
        "subsample": real(0, 1, "(]"),
        "max_features": MAX_FEATURES,
        "split_noise": real(0),
        "max_bins": whole(2, 255),
    }
    _predictor: TreeEnsemble

    def __init__(
        self,
        *,
        learning_rate: float = 0.08,
        n_estimators: int = 300,
        max_depth: int = 5,
        l2_regularization: float = 3.0,
        subsample: float = 0.8,
        max_features: int | float | str | None = 1.0,
        split_noise: float = 0.5,
        max_bins: int = 63,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add symmetric trees for `n_estimators` rounds."""
        self._fit_watched(X, y, sample_weight, None)
        return self

    def _fit_watched(self, X: Any, y: Any, sample_weight: Any, watch: Watch | None) -> Stages:
        data = self._training_data(X, y, sample_weight)
        n_rows, seed = len(data.y), seed_from(self.random_state)
        weights, mean_weight = losses.relative_weights(data.weights, n_rows)
        loss = self._make_loss(data.y, weights).for_member(Member.alone(), shares_rows=False)
        rarest = 1 + n_rows // (MAX_BYTE_CODE + 1)  # so that the levels that remain fit a byte
        binned = bins_of(data.X, data.categorical, data.weights, self.max_bins, thread_count(self.n_jobs), rarest)
        del data

        n_outputs, n_drawn = len(loss.baseline), feature_count(self.max_features, self.n_features_in_)
        settings = min(self.l2_regularization / mean_weight, 1e9), float(self.subsample), float(self.split_noise)
        shape, room = lay_out(binned, n_rows, n_outputs, int(self.max_depth), n_drawn, *settings)
        fit = self._as_fit(loss)

        def joined(parts: list[Symmetric]) -> TreeEnsemble:
            trees = Symmetric(*map(np.concatenate, zip(*parts, strict=True)))
            nodes, cover, values = expand(trees, binned, room.has_missing)
            return TreeEnsemble(*nodes, cover, values * loss.unit, loss.baseline, loss.link, self.n_features_in_)

        parts: list[Symmetric] = []
        running, done, n_shown, is_over = watch and RunningScores(watch), 0, 0, False
        while not is_over:
            stop = min(done + _rounds_of_a_call(shape, room, n_outputs), self.n_estimators)
            stop = min(stop, watch.next_step) if watch else stop
            parts.append(_no_trees(stop - done, shape.depth, n_outputs))
            run_rounds(binned, shape, room, fit, parts[-1], seed, done)
            done, is_over = stop, stop == self.n_estimators or deadline.expired()
            if running and (is_over or done == running.watch.next_step):
                is_over, n_shown = not running.show(done, joined(parts[n_shown:])) or is_over, len(parts)
        self.n_estimators_, self.is_categorical_ = done, binned.categorical != 0
        self._predictor = joined(parts)
        return stages_of(self._predictor, 1)

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> losses.Loss:
        raise NotImplementedError

    def _as_fit(self, loss: losses.Loss) -> Fit:
        two, many, normalisers, largest = np.empty(0, np.uint8), np.empty(0, np.int32), np.empty(0), math.inf
        if isinstance(loss, losses.LogLoss):
            two, many = (loss.labels, many) if loss.link == "logistic" else (two, loss.labels)
            normalisers, largest = loss.normalisers, losses.LARGEST_LOG_ODDS_STEP
        gradients = aligned_zeros((len(loss.scores), len(loss.sheet.gradients)), np.float32)
        room = gradients, np.zeros(2**self.max_depth)
        return Fit(loss.sheet, loss.scores, two, many, normalisers, *room, float(self.learning_rate), largest)


def _rounds_of_a_call(shape: Shape, room: Room, n_outputs: int) -> int:
    additions = (len(room.leaves) * shape.depth // 2 + shape.n_codes * shape.stride) * shape.n_directions
    return 1 + _WORK_OF_A_CALL // (additions * shape.n_drawn + 10 * len(room.leaves) * n_outputs)


def _no_trees(count: int, depth: int, n_outputs: int) -> Symmetric:
    tests = np.zeros((2, count, depth), np.int32)
    return Symmetric(tests[0], tests[1], np.zeros((count, 2**depth)), np.zeros((count, n_outputs * 2**depth)))


class SymmetricBoostingClassifier(_SymmetricBoosting, Classifier):
    """Boosted symmetric trees for two or more classes, on the log loss. See docs/trees.md for the parameters."""

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> losses.Loss:
        require_two_classes(self.classes_, "boosting")
        return losses.LogLoss(y, len(self.classes_), weights)


class SymmetricBoostingRegressor(_SymmetricBoosting, Regressor):
    """Boosted symmetric trees for a number, on the squared error. See docs/trees.md for the parameters."""

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> losses.Loss:
        return losses.SquaredError(y, weights)
